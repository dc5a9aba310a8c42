"""A trained cascade: run it, save it, load it."""
