"""A recipe from end to end, alone or in variants."""
