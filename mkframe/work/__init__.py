"""Tasks: where they run, where their results are kept, and what they cost."""
