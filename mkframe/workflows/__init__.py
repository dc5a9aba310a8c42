"""The commands as Python functions, from arguments to files."""
