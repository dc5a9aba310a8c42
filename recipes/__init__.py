"""The installed recipes, which `mkframe run` finds by name."""
