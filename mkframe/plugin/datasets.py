"""The contract of a data set."""

from abc import abstractmethod
from pathlib import Path

from pydantic import field_validator

from mkframe.data.annotations import Split
from mkframe.plugin.component import Component


class DataSet(Component):
    """Says whether it recognises a path, and reads one split of it.

    It gives boxes as the file has them, in the engine's convention. The engine clips and checks.
    """

    kind = "dataset"

    path: Path | None = None
    """Where the data is."""
    split: str | None = None
    """The part of it to read."""

    @field_validator("path")
    @classmethod
    def _from_anywhere(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    @abstractmethod
    def splits(self) -> list[str]:
        """The splits at `path`; none if it does not recognise what is there."""

    @abstractmethod
    def read(self) -> Split: ...
