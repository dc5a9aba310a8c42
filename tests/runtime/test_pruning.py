import os

import numpy as np
import pytest

import mkframe
from mkframe.runtime.cache import Cache
from mkframe.runtime.pruning import in_use


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Five entries of 1 MB, the first the oldest."""
    monkeypatch.setenv("MKFRAME_CACHE", str(tmp_path))
    for number in range(5):
        entry = Cache.default().entry(number)
        entry.write(np.zeros(1_000_000, np.uint8))
        os.utime(entry.path, (number, number))
    return Cache.default()


def left(store):
    return [number for number in range(5) if store.entry(number).is_whole()]


def test_a_run_prunes_to_the_bound_what_was_used_longest_ago(store, monkeypatch):
    monkeypatch.setenv("MKFRAME_CACHE_GB", "0.0025")
    with in_use(store):
        store.entry(1).read()
    assert left(store) == [1, 4]


def test_nothing_is_pruned_under_another_run(store, monkeypatch):
    monkeypatch.setenv("MKFRAME_CACHE_GB", "0")
    with in_use(store):
        with in_use(store):
            pass
        with pytest.raises(mkframe.MkframeError, match="A run is using"):
            mkframe.cache(0)
        assert len(left(store)) == 5
    assert left(store) == []


def test_clearing_leaves_the_users_own_files(store, command):
    own = [store.folder / "notes.txt", store.entry(0).path.with_name("photo.jpg")]
    for path in own:
        path.touch()
    assert "0.01 GB in 5 entries" in command("cache").stdout
    assert "0.00 GB in 0 entries" in command("cache", "--clear").stdout
    assert all(path.exists() for path in own)
