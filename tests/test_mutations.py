"""Damaged inputs give a result or a clear error. MKFRAME_MUTATIONS sets how many are tried."""

import dataclasses
import json
import os
import re
import shutil

import numpy as np
import pytest

import mkframe
from mkframe.recipe.files import installed_recipes
from mkframe.recipe.schema import load_recipe
from mkframe.runtime import statefile
from tests.formats import WRITERS, write_data

EACH = int(os.environ.get("MKFRAME_MUTATIONS", 600)) // 4
TOKENS = [
    *(b"", b"0", b"-1", b"1e999", b"nan", b"9" * 400, b"0.5", b"1e-320", b"99999999", b"null"),
    *(b"true", b"[]", b"{}", b'""', b'"', b"\n", b"\0", b"\xff\xfe", "é".encode(), b"../x", b"*a"),
    *(b"[" * 3000, b"<a>", b"&", b",", b":", b"\\ud800"),
]


def mutated(content, rng):
    words = list(re.finditer(rb'"[^"\n]*"|[\w.+-]+|\S', content))
    if not words:
        return content + b"?"
    start, end = words[rng.integers(len(words))].span()
    other = words[rng.integers(len(words))]
    match rng.integers(8):
        case 0:
            return content[:start]
        case 1:
            return content[:start] + content[other.start() :]
        case 2 | 3:
            return content[:start] + other[0] + content[end:]
        case _:
            return content[:start] + TOKENS[rng.integers(len(TOKENS))] + content[end:]


def survive(files, use, count, rng, mutate=mutated):
    """The clean files must work and some mutations must not, or the mutations tell nothing."""
    use()
    refused = 0
    for _ in range(count):
        path = files[rng.integers(len(files))]
        original = path.read_bytes()
        changed = mutate(original, rng)
        path.unlink()  # a loaded model may still map the file
        path.write_bytes(changed)
        try:
            use()
        except mkframe.MkframeError:
            refused += 1
        except BaseException as error:
            error.add_note(f"{path}: {changed[:3000]}")
            raise
        path.unlink()
        path.write_bytes(original)
    assert refused


@pytest.mark.parametrize("form", WRITERS)
def test_annotations(form, tmp_path, rng):
    data = write_data(form, tmp_path, train=2, test=1)
    files = [path for path in sorted(data.rglob("*.*")) if path.suffix != ".png"]
    survive(files, lambda: json.dumps(mkframe.check_data(data)), -(-EACH // len(WRITERS)), rng)


def test_recipes(tmp_path, registry, rng):
    files = [
        shutil.copy(path, tmp_path / f"own-{name}") for name, path in installed_recipes().items()
    ]
    for path in files:
        survive(
            [path],
            lambda p=path: load_recipe(p, (), registry).as_yaml(),
            12 + EACH // len(files),
            rng,
        )


@pytest.mark.parametrize("form", ["jsonl", "coco", "voc", "csv"])
def test_detections(form, tiny_run, tmp_path, rng):
    data, out = write_data("voc", tmp_path / "data", test=16), tmp_path / f"found.{form}"
    mkframe.detect(tiny_run.model, data, output_format=form, out=out, workers=1)
    files = sorted(out.iterdir()) if out.is_dir() else [out]
    survive(files, lambda: mkframe.evaluate(data, out), -(-EACH // 4), rng)


def changed_value(node, rng):
    """One value somewhere in a state is changed, past the checks of the class that holds it."""
    if dataclasses.is_dataclass(node):
        name = rng.choice([field.name for field in dataclasses.fields(node)])
        object.__setattr__(node, name, changed_value(getattr(node, name), rng))
        return node
    if isinstance(node, dict | list) and node and rng.random() < 0.95:
        key = (
            list(node)[rng.integers(len(node))]
            if isinstance(node, dict)
            else rng.integers(len(node))
        )
        node[key] = changed_value(node[key], rng)
        return node
    if isinstance(node, np.ndarray) and node.size and rng.random() < 0.9:
        whole = node.dtype.kind in "iu"
        extremes = (
            [np.iinfo(node.dtype).min, np.iinfo(node.dtype).max] if whole else [np.nan, -1e30, 0]
        )
        wild = np.where(rng.random(node.shape) < 0.3, rng.choice(extremes), node).astype(node.dtype)
        choices = [
            wild,
            wild,
            node[:-1],
            node[..., 1:],
            node[:0],
            node.T,
            node[None],
            node.astype(float),
        ]
        return choices[rng.integers(len(choices))]
    return [None, -1, 10**9, 0.5, "x", [], {}][rng.integers(7)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["cascade", "default"])
def test_models(name, saved_models, scene, tmp_path, rng):
    folder = shutil.copytree(saved_models / name, tmp_path / "model")

    def with_right_checksum(content, rng):
        (tmp_path / "state").write_bytes(content)
        statefile.save(tmp_path / "state", changed_value(statefile.load(tmp_path / "state"), rng))
        return (tmp_path / "state").read_bytes()

    def use():
        mkframe.load(folder).detect(scene[:90, :120])

    survive([folder / "model.json"], use, -(-EACH // 6), rng)
    survive(sorted(folder.glob("arrays/*")), use, -(-EACH // 3), rng, with_right_checksum)
