"""The one file format of models and the cache: a tree of arrays and plain values, without pickle.

A file is safetensors. Its metadata holds the tree as JSON, with each array replaced by its number,
and a checksum of the whole.
"""

import dataclasses
import json
import mmap
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy
import xxhash
from numpy.typing import NDArray

from mkframe.errors import DamagedFileError

type State = dict[str, Any]
"""What a component has learned: arrays, numbers, text, and lists and dicts of those."""

_STORABLE: dict[str, type] = {}
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


def storable[T](cls: type[T]) -> type[T]:
    """Let an engine dataclass stand in a tree. Loading calls its constructor, which checks it."""
    _STORABLE[cls.__name__] = cls
    return cls


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Give a temporary path to write. It takes the place of `path` only if the writing ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save(path: Path, tree: Any) -> None:
    arrays: list[NDArray[Any]] = []
    skeleton = json.dumps(_encode(tree, arrays))
    metadata = {"tree": skeleton, "checksum": _checksum(skeleton, arrays)}
    content = safetensors.numpy.save({str(i): a for i, a in enumerate(arrays)}, metadata)
    with atomic_write(path) as partial:
        partial.write_bytes(content)


def load(path: Path, *, shared: bool = False) -> Any:
    """The tree in a file, with read-only arrays. If `shared`, processes share their memory."""
    try:
        with _open_afresh(path) as file:
            content = (
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if shared else file.read()
            )
    except (OSError, ValueError) as error:
        raise DamagedFileError(f"{path} is missing or damaged ({error})") from error
    return parse(content, path)


def parse(content: bytes | mmap.mmap, path: Path) -> Any:
    """The tree in the content of the file at `path`."""
    try:
        header, start = _header(content)
        metadata = header["__metadata__"]
        arrays: list[NDArray[Any]] = []

        def array(number: int, dtype: str) -> NDArray[Any]:
            entry = header[str(number)]
            first, last = entry["data_offsets"]
            data = memoryview(content)[start + first : start + last]
            arrays.append(np.frombuffer(data, dtype).reshape(entry["shape"]))
            if not arrays[-1].flags.aligned or arrays[-1].dtype.kind not in "biuf":
                raise ValueError("an array is out of place, or does not hold numbers")
            return arrays[-1]

        tree = _decode(json.loads(metadata["tree"]), array)
        if _checksum(metadata["tree"], arrays) != metadata["checksum"]:
            raise ValueError("its checksum is wrong")
    except _DAMAGE as error:
        raise DamagedFileError(f"{path} is missing or damaged ({error})") from error
    return tree


def size_of(path: Path) -> int:
    """In bytes, also of a file that another machine has just written."""
    with _open_afresh(path) as file:
        return os.fstat(file.fileno()).st_size


def digest(tree: Any) -> str:
    """The checksum that its file would have."""
    arrays: list[NDArray[Any]] = []
    return _checksum(json.dumps(_encode(tree, arrays)), arrays)


def _open_afresh(path: Path) -> BinaryIO:
    """NFS remembers that a name was missing, even once another machine has written it.

    Opening the folder makes it ask the server again. The folder may be as new as the file.
    """
    try:
        return path.open("rb")
    except FileNotFoundError:
        for folder in reversed(path.parents[:3]):
            with suppress(OSError):
                os.scandir(folder).close()
        return path.open("rb")


def _header(content: bytes | mmap.mmap) -> tuple[dict[str, Any], int]:
    # safetensors' own NumPy reader copies every array, so workers could not share a model.
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:end]), end


def _checksum(skeleton: str, arrays: list[NDArray[Any]]) -> str:
    running = xxhash.xxh3_128(skeleton.encode())
    for array in arrays:
        running.update(repr(array.shape).encode())
        running.update(array.reshape(-1).view(np.uint8).data)
    return running.hexdigest()


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays.append(np.asarray(value, order="C"))
        return {"array": [len(arrays) - 1, value.dtype.str]}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if dataclasses.is_dataclass(value) and type(value) in _STORABLE.values():
        fields = [getattr(value, field.name) for field in dataclasses.fields(value)]
        return {type(value).__name__: _encode(fields, arrays)}
    raise TypeError(
        f"cannot save a {type(value).__name__}: use numeric arrays, numbers, text, lists, "
        "and dicts with text keys"
    )


def _decode(node: Any, array: Any) -> Any:
    if isinstance(node, list):
        return [_decode(item, array) for item in node]
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind == "array":
        return array(*content)
    if kind == "dict":
        return {key: _decode(item, array) for key, item in content.items()}
    return _STORABLE[kind](*_decode(content, array))
