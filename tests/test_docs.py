"""Runs the commands and snippets of the README and the docs, with generated scenes for VOC."""

import contextlib
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import griffe
import pytest
from markdown.extensions.toc import slugify
from PIL import Image

from mkframe.recipe.schema import Recipe, Training, load_recipe
from mkframe_builtins.datasets import Voc
from tests.app.servers import started
from tests.formats import write_data
from tests.scenes import mosaic, moving_frames, write_geotiff, write_video

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```', re.MULTILINE)
USES_MODEL = re.compile(r'^mkframe \w+ (\S+ )?model\b|\("model"', re.MULTILINE)
TRAINS_MODEL = re.compile(r'--out model\b|train\(.*"model"')
ADDRESS = re.compile(r"(http://)?(127\.0\.0\.1|localhost):\d+")


@pytest.fixture(scope="module")
def files(tmp_path_factory, write_voc, scene):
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
    # It stands in for the installed demo, which .ci/run runs at its full size.
    (folder / "demo.yaml").write_text(
        "{extends: demo, data: {train: {use: shapes, split: train, images: 24},"
        " test: {use: shapes, split: test, images: 8}}}"
    )
    photos = shutil.copytree(data / "JPEGImages", folder / "photos")
    Image.fromarray(scene).save(photos / "a.jpg")
    write_geotiff(folder / "orthophoto.tif", mosaic(3, 2)[0])
    write_video(folder / "clip.mp4", moving_frames(scene, 8))
    return folder


@pytest.fixture
def folder(files, tmp_path):
    """Each page starts from the same files."""
    return shutil.copytree(files, tmp_path / "reader")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """One for all of pytest's workers, so that the pages train each model once between them."""
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "manual-cache"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_commands_and_snippets_run(page, folder, cache, command, registry, monkeypatch):
    monkeypatch.setenv("MKFRAME_DATA", str(folder))
    monkeypatch.setenv("MKFRAME_CACHE", str(cache))
    monkeypatch.chdir(folder)
    with contextlib.ExitStack() as servers:
        address = None
        for language, title, text in FENCE.findall(page.read_text("utf-8")):
            needs_model = USES_MODEL.search(text) and not TRAINS_MODEL.search(text)
            if needs_model and language != "bash" and not Path("model").exists():
                command("train", "my-data", "--out", "model")
            text = ADDRESS.sub(address, text) if address else text
            if title:
                Path(title).write_text(text, "utf-8")
            elif language == "python":
                if "from trackers import" in text:  # no extra can install it: see docs/video.md
                    pytest.importorskip("trackers")
                subprocess.run([sys.executable, "-c", text], check=True)
            elif language == "yaml":
                Path("snippet.yaml").write_text(text, "utf-8")
                assert load_recipe("snippet.yaml", (), registry).steps
            elif language == "sh":
                for line in text.splitlines():
                    words = shlex.split(line, comments=True)
                    if words[:2] in (["mkframe", "label"], ["mkframe", "serve"]):
                        servers.close()
                        address = servers.enter_context(started(*words[1:])).address
                    elif words[0] == "mkframe":  # .ci/run has the lines that install and test
                        assert command(*words[1:]).stdout
                    elif words[0] == "curl":
                        own = [ADDRESS.sub(address, word) for word in words]
                        assert subprocess.check_output([*own, "--fail", "--noproxy", "*"])
                    elif "mkframe-lbp" in line:
                        run_tutorial_line(words, folder / "site", monkeypatch)


def run_tutorial_line(words, site, monkeypatch):
    """The plugin is installed beside the tests' environment, not into it."""
    if words[0] == "pip":
        words = [*words[:2], "--no-deps", "--no-build-isolation", "--target", site, words[-1]]
        monkeypatch.setenv("PYTHONPATH", str(site))
    subprocess.run([sys.executable, "-m", *words], check=True)


def test_the_site_has_every_page_option_and_public_name(tmp_path):
    line = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(line, cwd=ROOT, check=True)
    assert "The number of hidden units." in (tmp_path / "reference/index.html").read_text("utf-8")
    for index in ("mkdocs.yml", "README.md"):
        text = (ROOT / index).read_text("utf-8")
        assert [page.name for page in PAGES[1:] if page.name not in text] == [], index

    package = griffe.load("mkframe", search_paths=[ROOT], allow_inspection=False)
    modules = runpy.run_path(ROOT / "docs/reference_hook.py")["MODULES"]
    exporting = {
        x.path for x in (package, *package.modules.values()) if not x.is_alias and x.exports
    }
    assert exporting <= set(modules)
    names = {
        f"{module}.{name}": member
        for module in modules
        for name, member in package.modules_collection[module].members.items()
        if member.is_public and not member.is_module
    }
    assert {"mkframe.train", "mkframe.api.State", "mkframe.errors.ImageError"} <= names.keys()
    assert [name for name, member in names.items() if not member.docstring] == []
    reference = (tmp_path / "python/index.html").read_text("utf-8")
    assert [name for name in names if f'id="{name}"' not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_and_paths_exist(page):
    text = page.read_text("utf-8")
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        linked = page.parent / target if target else page
        assert linked.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [slugify(heading, "-") for heading in headings]
    for path in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (ROOT / path).exists() or (ROOT / "plugins/mkframe_builtins" / path).exists(), path


def test_every_recipe_key_is_documented():
    text = (ROOT / "docs/recipes.md").read_text("utf-8")
    keys = [*Recipe.model_fields, *(f"training.{key}" for key in Training.model_fields)]
    assert [key for key in keys if f"`{key}" not in text] == []
