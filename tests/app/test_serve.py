import dataclasses
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import mkframe
from mkframe.workflows.serve import service
from tests.app.servers import started
from tests.formats import scenes

FORM = {"Content-Type": "multipart/form-data; boundary=edge"}


def form(*files):
    start = '--edge\r\nContent-Disposition: form-data; name="image"; filename="{}"\r\n\r\n'
    parts = (start.format(name).encode() + content + b"\r\n" for name, content in files)
    return b"".join(parts) + b"--edge--\r\n"


@pytest.fixture(scope="module")
def server(trained):
    with started("serve", trained.folder, "--workers", 1, "--max-megabytes", 0.2) as own:
        yield own


def test_clients_at_once_each_get_detects_json(server, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [f"{name}.png" for name, _ in scenes(tmp_path, "new", 8, {})]
    mkframe.detect(trained.model, names, min_score=0.05, out="found.jsonl", workers=1)
    lines = list(map(json.loads, (tmp_path / "found.jsonl").read_text().splitlines()))

    def upload(name):
        body = form((f"some/where/{name}", (tmp_path / name).read_bytes()))
        return server.ask("/detect", body, FORM, min_score=0.05).json

    with ThreadPoolExecutor(8) as clients:
        assert [x for own in clients.map(upload, names) for x in own] == lines != []
    plain = server.ask("/detect", (tmp_path / names[0]).read_bytes(), min_score=0.05).json
    assert plain == [x | {"image": "image"} for x in lines if x["image"] == names[0]]


def test_bad_requests_get_their_cause(server, tmp_path):
    list(scenes(tmp_path, "new", 1, {}))
    image = (tmp_path / "new0.png").read_bytes()
    for body, headers, query, status, cause in (
        (b"", {}, {}, 400, "empty"),
        (form(), FORM, {}, 400, ""),
        (b"no form", FORM, {}, 400, ""),
        (form(("a.png", image[:9]), ("b.png", image[:9])), FORM, {}, 400, "not 2"),
        (form(("notes.txt", b"words")), FORM, {}, 422, "notes.txt cannot be decoded"),
        (image[:20000], {}, {}, 422, "image is cut short"),
        (image, {}, {"min_score": "nan"}, 422, "min_score"),
        (bytes(200_001), {}, {}, 413, "0.2 MB"),
        (iter([bytes(100_001)] * 2), {}, {}, 413, "0.2 MB"),
    ):
        answer = server.ask("/detect", body, headers, **query)
        assert answer.status == status, answer
        assert cause in str(answer.json["detail"])


def test_it_has_a_health_check_and_a_page_that_needs_no_other_site(server, trained):
    assert server.ask("/health").json["classes"] == list(trained.model.classes)
    assert "requestBody" in server.ask("/openapi.json").json["paths"]["/detect"]["post"]
    page = server.ask("/docs").content
    assert b"swagger" in page
    assert b"https://" not in page


def test_a_port_in_use_is_refused(server, trained):
    with pytest.raises(mkframe.MkframeError, match=f"port {server.port}"):
        mkframe.serve(trained.model, port=server.port)


def test_a_model_that_cannot_detect_is_refused_before_any_request(trained):
    cascade = dataclasses.replace(trained.model.cascade, channels={})
    broken = dataclasses.replace(trained.model, cascade=cascade)
    with pytest.raises(mkframe.MkframeError, match="failed"), service(broken, "auto", 1, ()):
        pass


def test_without_the_extra_all_imports_and_the_message_gives_the_command():
    hidden = "import sys; sys.modules.update(fastapi=None, uvicorn=None)"
    line = [sys.executable, "-c", f"{hidden}; from mkframe import *; serve('model')"]
    *_, last = subprocess.run(line, capture_output=True, text=True).stderr.splitlines()
    assert "MkframeError" in last
    assert "mkframe[app]" in last
