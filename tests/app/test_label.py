"""The requests that the page makes, and those that it does not."""

import csv
import io
import socket

import numpy as np
import psutil
import pytest
from PIL import Image

import mkframe
from tests.app.servers import eventually, started
from tests.formats import read, scenes

CAT = {"label": "cat", "box": [10, 20, 50, 60]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, scene):
    top = tmp_path_factory.mktemp("page")
    list(scenes(top / "photos", "new", 3, {}))
    Image.fromarray(scene).save(top / "private.png")
    (top / "photos/link.png").symlink_to(top / "private.png")
    (top / "photos/notes.txt").write_text("private")
    (top / "photos/broken.png").write_text("no image")
    wide = np.zeros((1500, 2500, 3), np.uint8)
    wide[1100:, 2100:] = 255
    Image.fromarray(wide).save(top / "photos/wide.png")
    return top / "photos"


@pytest.fixture(scope="module")
def server(folder):
    with started("label", folder, "--workers", 1) as own:
        yield own


def test_it_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    listening = {x.laddr for x in sockets if x.status == "LISTEN" and x.family == socket.AF_INET}
    assert listening == {("127.0.0.1", server.port)}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://site.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "site.test"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_no_other_sites_page_is_answered(server, folder, headers):
    assert server.ask("/api/status", None, headers).status == 403
    assert server.ask("/api/picture", None, headers, image="new0.png", side=9).status == 403
    assert server.ask("/api/edit", {"image": "new0.png", "add": [CAT]}, headers).status == 403
    assert not (folder / "new0.json").exists()


def test_only_the_folders_images_are_served(server, folder):
    assert server.ask("/api/picture", image="new0.png", side=9).status == 200
    for name in ("../private.png", str(folder.parent / "private.png"), "link.png", "notes.txt"):
        assert server.ask("/api/picture", image=name, side=9).status == 409
        assert server.ask("/api/edit", {"image": name, "add": [CAT]}).status == 409
    assert server.ask("/../page.py").status == 404
    assert "cannot be decoded" in server.ask("/api/labels", image="broken.png").json["detail"]


def test_a_large_image_comes_in_tiles(server):
    def tile(level, column, row):
        answer = server.ask("/api/tile", image="wide.png", level=level, column=column, row=row)
        return np.asarray(Image.open(io.BytesIO(answer.content)))

    assert tile(0, 2, 1).shape == (476, 452, 3)
    assert np.argwhere(tile(0, 2, 1)[..., 0] > 127).min(axis=0).tolist() == [76, 52]
    assert tile(1, 1, 0).shape == (750, 226, 3)
    assert server.ask("/api/tile", image="wide.png", level=0, column=3, row=0).status == 204


def test_an_edit_that_is_sent_twice_counts_once(server):
    change = {"id": "1", "image": "new1.png", "add": [CAT]}
    server.ask("/api/edit", change)
    server.ask("/api/edit", {"image": "new1.png", "remove": [CAT]})
    assert server.ask("/api/edit", change).json["boxes"] == []


def test_it_learns_from_one_image_and_goes_on_and_saves_the_model_and_counts(tmp_path, quick):
    truth = {f"{name}.png": own for name, own in scenes(tmp_path / "photos", "new", 12, {})}
    settings = [word for setting in quick for word in ("--set", setting)]

    def complete(names, total):
        for name in names:
            boxes = [{"label": "thing", "box": box} for _, box in truth[name]]
            server.ask("/api/edit", {"image": name, "add": boxes, "complete": True})
        eventually(lambda: (x := status()["model"])["images"] == total or x["problem"])
        assert not status()["model"]["problem"]

    def status():
        return server.ask("/api/status").json

    names = sorted(truth, key=lambda name: -len(truth[name]))
    with started("label", "photos", *settings, "--workers", 1, cwd=tmp_path) as server:
        assert server.ask("/api/model", {}).status == 409
        complete(names[:1], 1)
        assert server.ask("/api/suggestions", image=names[1]).json
        complete(names[1:4], 4)
        assert (
            status()["model"]["curve"] == []
        )  # no model has been tried on images that were new to it
        complete(names[4:7], 7)
        assert status()["model"]["curve"][-1][1] > 0.2
        assert {*status()["upcoming"]} <= {*names[7:]}
        model = mkframe.load(server.ask("/api/model", {}).json["folder"])
        rows = list(
            csv.reader(server.ask("/api/counts", {}).content.decode("utf-8-sig").splitlines())
        )

    assert rows[0] == ["image", "thing", "counted by"]
    assert sorted(rows[1:]) == sorted(
        [[x, str(len(truth[x])), "labels"] for x in names[:7]]
        + [[x, str(len(model.detect(tmp_path / "photos" / x))), "model"] for x in names[7:]]
    )
    assert {*model.training_images} == {x.digest for x in read(tmp_path / "photos").records}
