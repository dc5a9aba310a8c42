"""Starts `mkframe label` or `mkframe serve` on loopback, and talks to it."""

import http.client
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlencode

PATIENCE = 300


class Answer(NamedTuple):
    status: int
    content: bytes
    headers: object

    @property
    def json(self):
        return json.loads(self.content)


class Server(NamedTuple):
    process: subprocess.Popen
    port: int

    @property
    def address(self):
        return f"http://127.0.0.1:{self.port}"

    def ask(self, path, body=None, headers=None, **query):
        """A GET, or a POST of a dict as JSON, of bytes, or of chunks of bytes."""
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json"} | (headers or {})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            target = f"{path}?{urlencode(query)}"
            connection.request("GET" if body is None else "POST", target, body, headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.read(), response.headers)
        finally:
            connection.close()


@contextmanager
def started(*words, port=0, **options):
    """Unless the caller has killed it, it must end well at Ctrl-C."""
    line = [sys.executable, "-m", "mkframe", *map(str, words), "--port", str(port)]
    line += ["--no-browser"] * (words[0] == "label")
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(line, stdout=subprocess.PIPE, stderr=errors, text=True, **options) as own,
    ):

        def complaints():
            errors.seek(0)
            return errors.read()

        try:
            address = re.search(r"127\.0\.0\.1:(\d+)", own.stdout.readline())
            assert address, complaints()
            server = Server(own, int(address[1]))
            server.ask("/")
            yield server
            if own.poll() is None:
                own.send_signal(signal.SIGINT)
                assert own.wait(PATIENCE) == 0, complaints()
                assert "Traceback" not in complaints(), complaints()
        finally:
            own.kill()


def eventually(function, patience=PATIENCE):
    """Its first result that is true."""
    end = time.monotonic() + patience
    while not (result := function()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.05)
    return result
