"""Recipes: read, override, check."""
