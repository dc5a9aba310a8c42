import errno
import itertools
import pathlib
import shutil
import subprocess
import sys

import pytest

import mkframe


def test_two_runs_at_once_on_one_cache_and_one_folder(tiny_run, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("MKFRAME_CACHE", str(tmp_path / "cache"))
    line = [sys.executable, "-m", "mkframe", "run", tiny, "--out", tmp_path, "--workers", "1"]
    runs = [subprocess.Popen(line, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    for name in ("model/model.json", "detections/comp3_det_test_ball.txt"):
        assert (tmp_path / name).read_bytes() == (tiny_run.folder / name).read_bytes()


def test_a_disk_that_fills_at_any_write_leaves_the_old_model_whole(
    tiny_run, trained, tmp_path, monkeypatch
):
    image, replace = trained.outcome.test.records[0].path, pathlib.Path.replace
    folder = shutil.copytree(tiny_run.folder / "model", tmp_path / "model")
    seen = []
    for writes in itertools.count():

        def fail_later(partial, target, left=iter(range(writes))):  # noqa: B008
            if next(left, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            return replace(partial, target)

        with monkeypatch.context() as patch:
            patch.setattr(pathlib.Path, "replace", fail_later)
            try:
                trained.model.save(folder)
                break
            except OSError:
                seen.append(mkframe.load(folder).detect(image))
    old, new = tiny_run.detect(image), trained.detect(image)
    assert seen[0] == old
    assert all(found in (old, new) for found in seen)
    assert mkframe.load(folder).detect(image) == new
    assert not list(folder.rglob("*.partial"))


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files")
def test_a_full_disk_is_named_and_the_run_continues_afterwards(
    tiny_run, tiny, command, tmp_path, monkeypatch
):
    import resource

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    monkeypatch.setenv("MKFRAME_CACHE", str(tmp_path / "cache"))
    arguments = ["run", tiny, "--out", tmp_path, "--workers", 1]
    assert "Free some room" in command(*arguments, status=1, preexec_fn=small_disk).stderr
    command(*arguments)
    name = "model/model.json"
    assert (tmp_path / name).read_bytes() == (tiny_run.folder / name).read_bytes()
