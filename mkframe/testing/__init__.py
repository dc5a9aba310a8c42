"""Conformance checks, for the tests of a plugin."""

from mkframe.testing.checks import check

__all__ = ["check"]
