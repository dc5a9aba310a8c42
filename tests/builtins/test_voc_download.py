import hashlib
import http.server
import threading

import pytest

from mkframe.api import MkframeError
from mkframe_builtins.datasets import voc_download

CONTENT = bytes(range(250)) * 40


@pytest.fixture
def server(monkeypatch):
    """On loopback. It breaks off each answer at the next of its `cuts`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.resumes
            server.starts.append(start)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(CONTENT) - start))
            self.end_headers()
            self.wfile.write(CONTENT[start : server.cuts.pop(0) if server.cuts else None])

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.starts, server.resumes = [], True
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("MKFRAME_VOC_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def download(folder):
    return voc_download._download("a.tar", hashlib.md5(CONTENT).hexdigest(), folder).read_bytes()


@pytest.mark.parametrize(("resumes", "starts"), [(True, [0, 9500]), (False, [0, 0])])
def test_a_cut_download_goes_on(server, tmp_path, resumes, starts):
    server.cuts, server.resumes = [9500], resumes
    assert (download(tmp_path), server.starts) == (CONTENT, starts)


def test_the_next_run_continues_what_was_given_up(server, tmp_path):
    server.cuts = [9500, 9500]
    with pytest.raises(MkframeError, match="broke off"):
        download(tmp_path)
    assert (download(tmp_path), server.starts) == (CONTENT, [0, 9500, 9500])


def test_a_users_file_of_the_same_name_is_kept(server, tmp_path):
    (tmp_path / "a.tar").write_text("mine")
    with pytest.raises(MkframeError, match="is damaged"):
        download(tmp_path)
    assert (tmp_path / "a.tar").read_text() == "mine"
