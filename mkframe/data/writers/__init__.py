"""Data sets in the formats that labelling tools import."""
