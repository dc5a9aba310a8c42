"""Runs the commands and snippets of the README and the docs, with generated scenes for VOC."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from mkframe.recipe.schema import Recipe, Training, load_recipe
from mkframe_builtins.datasets import Voc
from tests.formats import write_data

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```', re.MULTILINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, write_voc, scene):
    folder = tmp_path_factory.mktemp("reader")
    cars = {"ball": "car", "crate": "car"}
    write_voc(folder / "VOCdevkit/VOC2007", cars, trainval=8, test=3)
    write_voc(folder / "VOCdevkit/VOC2008", cars, train=8, val=3, trainval=8)
    write_data("pascal-text", folder / "VOCdevkit/VOC2006", train=4, val=4, test=3)
    data = write_voc(folder / "my-data", train=6, val=6, test=4)
    for split in ("val", "test"):
        lines = [
            json.dumps({"image": record.id, "label": label, "score": 1, "box": box})
            for record in Voc(path=data, split=split).read().records
            for label, box, *_ in record.objects
        ]
        (folder / f"found-{split}.jsonl").write_text("\n".join(lines))
    photos = shutil.copytree(data / "JPEGImages", folder / "photos")
    Image.fromarray(scene).save(photos / "a.jpg")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_commands_and_snippets_run(page, folder, command, registry, monkeypatch):
    monkeypatch.setenv("MKFRAME_DATA", str(folder))
    monkeypatch.chdir(folder)
    for language, title, text in FENCE.findall(page.read_text("utf-8")):
        if title:
            Path(title).write_text(text, "utf-8")
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], check=True)
        elif language == "yaml":
            Path("snippet.yaml").write_text(text, "utf-8")
            assert load_recipe("snippet.yaml", (), registry).steps
        elif language == "sh":
            for words in (shlex.split(line, comments=True) for line in text.splitlines()):
                if words[0] == "mkframe":  # .ci/run has the lines that install and test
                    assert command(*words[1:]).stdout
                elif "mkframe-lbp" in " ".join(words):
                    run_tutorial_line(words, folder / "site", monkeypatch)


def run_tutorial_line(words, site, monkeypatch):
    """The plugin is installed beside the tests' environment, not into it."""
    if words[0] == "pip":
        words = [*words[:2], "--no-deps", "--no-build-isolation", "--target", site, words[-1]]
        monkeypatch.setenv("PYTHONPATH", str(site))
    subprocess.run([sys.executable, "-m", *words], check=True)


def test_the_site_builds_with_a_generated_reference(tmp_path):
    line = [sys.executable, "-m", "mkdocs", "build", "--strict", "--quiet", "--site-dir", tmp_path]
    subprocess.run(line, cwd=ROOT, check=True)
    assert "The number of hidden units." in (tmp_path / "reference/index.html").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_and_paths_exist(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", text):
        headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text("utf-8"), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
    for path in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (ROOT / path).exists() or (ROOT / "plugins/mkframe_builtins" / path).exists(), path


def test_every_recipe_key_is_documented():
    text = (ROOT / "docs/recipes.md").read_text("utf-8")
    keys = [*Recipe.model_fields, *(f"training.{key}" for key in Training.model_fields)]
    assert [key for key in keys if f"`{key}" not in text] == []
