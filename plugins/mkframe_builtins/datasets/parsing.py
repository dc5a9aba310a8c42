"""What the readers of JSON and XML share: parsing, and a refusal that names the place."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lxml import etree

from mkframe.api import MkframeError
from mkframe.data import read_bytes

JSON_LIST = r"^[^{\[]*\[\s*\{"
"""How a list of objects starts. Text before it is refused later, by its place."""
_MISREAD = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


@dataclass
class Reading:
    path: Path
    place: str = ""

    def json(self, most: int) -> Any:
        return json.loads(read_bytes(self.path, most))

    def xml(self, most: int, tag: str) -> Any:
        """The root element, read in the encoding that the file declares."""
        # The parser itself limits nesting and the expansion of entities, and fetches none.
        parser = etree.XMLParser(remove_comments=True, resolve_entities="internal")
        root = etree.fromstring(read_bytes(self.path, most).lstrip(), parser)
        if root.tag != tag:
            raise ValueError(f"it begins with <{root.tag}>, not with <{tag}>")
        return root

    def each[T](self, kind: str, entries: Iterable[T]) -> Iterator[T]:
        """The entries. An error is put down to the current one."""
        for count, entry in enumerate(entries, 1):
            self.place = f"{kind} {count}"
            yield entry
        self.place = ""


@contextmanager
def reading(path: Path, form: str) -> Iterator[Reading]:
    file = Reading(path)
    try:
        yield file
    except (*_MISREAD, etree.XMLSyntaxError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        place = file.place and f"in {file.place}, "
        if file.place and cause.startswith("it "):
            place, cause = file.place, cause[2:]
        encoded = isinstance(error, UnicodeDecodeError) or "encoding" in cause.lower()
        remedy = "Save it as UTF-8" if encoded else "Mend or remove it"
        raise MkframeError(f"{path} is not {form}: {place}{cause}. {remedy}.") from error


def text(value: Any) -> str:
    """The name of a class or an image."""
    if not isinstance(value, int | str) or not str(value).strip():
        raise ValueError(f"the name {str(value)[:20]!r} is empty, or not text")
    return str(value).strip().encode("utf-8").decode()  # refuses half of a surrogate pair
