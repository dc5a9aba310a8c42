import functools
import importlib
import os
import sys
from pathlib import Path

import pytest

from mkframe.errors import MkframeError
from mkframe.runtime.cache import Cache
from mkframe.runtime.fingerprint import source_digest
from mkframe.runtime.pools import start_workers
from mkframe.runtime.workers import Workers


def test_only_missing_or_damaged_entries_are_computed(tmp_path):
    done = []
    tasks = {Cache(tmp_path).entry(n): functools.partial(done.append, n) for n in range(3)}
    entries = Workers().fill("", tasks)
    entries[0].path.unlink()
    entries[2].path.write_bytes(b"damaged")
    Workers().fill("", tasks)
    assert done == [0, 1, 2, 0, 2]


def test_scratch_outlives_an_interruption_but_not_success(tmp_path):
    with pytest.raises(KeyboardInterrupt), Cache(tmp_path).scratch("key") as scratch:
        scratch.entry(1).write("half")
        raise KeyboardInterrupt
    with Cache(tmp_path).scratch("key") as scratch:
        assert scratch.entry(1).read() == "half"
    assert not scratch.folder.exists()


def test_workers_keep_the_order_and_report_a_death():
    with start_workers(2, 2) as workers:
        squares = workers.stream("", [functools.partial(pow, n, 2) for n in range(20)])
        assert list(squares) == [n * n for n in range(20)]
        with pytest.raises(MkframeError, match="Workers keep dying"):
            workers.run("", [functools.partial(os._exit, 1)])


def test_a_digest_follows_imported_code_but_not_comments(tmp_path, monkeypatch):
    package = tmp_path / "some_plugin"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "channel.py").write_text("def f():\n    from . import helper\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "some_plugin", importlib.import_module("some_plugin"))

    def digest_with(name, text):
        (package / name).write_text(text)
        return source_digest.__wrapped__("some_plugin.channel")

    first = digest_with("helper.py", "x = 1")
    assert digest_with("helper.py", "x = 1  # why") == digest_with("other.py", "y = 1") == first
    assert digest_with("_helper.pyx", "cdef int x") not in (
        first,
        digest_with("helper.py", "x = 2"),
    )


def test_an_entry_is_seen_although_nfs_remembers_that_it_was_missing(tmp_path, monkeypatch):
    entry = Cache(tmp_path).entry(1)
    entry.write("from another machine")
    stale, scandir, open_file = {entry.path.parent}, os.scandir, Path.open

    def open_unless_stale(path, *arguments):
        if path.parent in stale:
            raise FileNotFoundError
        return open_file(path, *arguments)

    monkeypatch.setattr(os, "scandir", lambda folder: stale.discard(folder) or scandir(folder))
    monkeypatch.setattr(Path, "open", open_unless_stale)
    assert entry.read() == "from another machine"
