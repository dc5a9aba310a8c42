"""Boxes, images and their annotations."""
