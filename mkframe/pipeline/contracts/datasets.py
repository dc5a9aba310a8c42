"""The contract of a data set."""

from abc import abstractmethod
from pathlib import Path
from typing import Literal

from pydantic import field_validator

from mkframe.data.annotations import Split
from mkframe.pipeline.contracts.component import Component


class DataSet(Component):
    """Says whether it recognises a path, and reads one split of it.

    It gives boxes as the file has them, in the engine's convention. The engine clips and checks.
    """

    kind = "dataset"

    path: Path | None = None
    """Where the data is."""
    split: str | None = None
    """The split to read. `all` is every image, and `train+val` joins two splits."""
    part: Literal["train", "test"] | None = None
    """Keep four fifths or one fifth of the split, chosen by the images' content."""

    @field_validator("path")
    @classmethod
    def _from_anywhere(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    @abstractmethod
    def splits(self) -> list[str]:
        """The splits at `path`; none if it does not recognise what is there."""

    @abstractmethod
    def read(self) -> Split:
        """One of its `splits`, or `all`. The engine joins splits and takes the `part`."""
