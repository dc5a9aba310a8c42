"""What a component is, and how plugins register theirs."""
