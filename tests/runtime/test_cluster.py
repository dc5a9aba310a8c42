"""A real Dask scheduler and its workers, on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client

import mkframe
from tests.scenes import mosaic, moving_frames, write_geotiff, write_video

STRANGER = Path(__file__).parents[1] / "pipeline/stranger.py"
DASK = [sys.executable, "-m", "dask"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextlib.contextmanager
def running(*line, **options):
    process = subprocess.Popen([*DASK, *map(str, line)], **QUIET, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    file = tmp_path_factory.mktemp("cluster") / "scheduler.json"
    local = [
        "--host",
        "127.0.0.1",
        "--port",
        0,
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    with running("scheduler", *local, "--scheduler-file", file) as scheduler:
        while not file.exists() or not file.read_text().endswith("}"):
            assert scheduler.poll() is None
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"]


@pytest.fixture
def start_workers(address, tmp_path):
    line = ["worker", address, "--nthreads", 1, "--no-nanny", "--host", "127.0.0.1"]
    line += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with contextlib.ExitStack() as stack, Client(address) as client:

        def start(count, **options):
            started = [
                stack.enter_context(running(*line, cwd=tmp_path, **options)) for _ in range(count)
            ]
            client.wait_for_workers(count, timeout=120)
            return started

        yield start
        stack.close()
        while client.nthreads():
            time.sleep(0.1)


def detections(folder):
    return {path.name: path.read_text() for path in (folder / "detections").iterdir()}


@pytest.mark.parametrize("where", ["cluster", "local"])
def test_a_worker_that_is_killed_midway_changes_nothing(
    tiny_run, tiny, request, tmp_path, monkeypatch, where
):
    monkeypatch.setenv("MKFRAME_CACHE", str(tmp_path / "cache"))
    line = [sys.executable, "-m", "mkframe", "run", tiny, "--out", tmp_path]
    if where == "cluster":
        workers = request.getfixturevalue("start_workers")(2)
        line += ["--scheduler", request.getfixturevalue("address")]
    else:
        line += ["--workers", "2"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if "Stage 1" in line and "round 2" in line)
        if where == "local":
            children = psutil.Process(run.pid).children()
            workers = [
                child for child in children if "resource_tracker" not in str(child.cmdline())
            ]
        workers[0].kill()
        log = run.stderr.read()
    assert run.returncode == 0, log
    assert where == "cluster" or "A worker died" in log
    assert detections(tmp_path) == detections(tiny_run.folder)


def test_local_plugins_and_relative_paths_reach_the_workers(
    tiny_run, tiny, address, start_workers, command, tmp_path
):
    start_workers(1)
    settings = ["proposer=squares", "stages=[{use: svm, kernel: product}]"]
    run = mkframe.run(tiny, settings=settings, plugins=[STRANGER], out=tmp_path, workers=address)
    assert run.map > 0.3
    photos = tiny_run.outcome.test.records[0].path.parent
    here, there = (
        command("detect", tiny_run.folder, ".", *where, cwd=photos).stdout
        for where in (["--workers", 1], ["--scheduler", address])
    )
    assert here == there != ""


def test_tiles_and_frames_run_on_the_cluster(tiny_run, address, start_workers, scene, tmp_path):
    start_workers(2)
    write_geotiff(tmp_path / "a.tif", mosaic(5, 3)[0])
    write_video(tmp_path / "b.mp4", moving_frames(scene, 6))
    files = [tmp_path / "a.tif", tmp_path / "b.mp4"]
    here, there = (
        list(tiny_run.model.detect_files(files, workers=where, scale="native"))
        for where in (1, address)
    )
    assert here == there and len(here) == 7 and here[0][1]


def test_a_worker_that_lacks_a_plugin_or_has_another_version_is_named(
    tiny, address, start_workers, command, tmp_path
):
    def install(place, name, source):
        (tmp_path / place / f"{name}-1.dist-info").mkdir(parents=True)
        (tmp_path / place / f"{name}-1.dist-info/METADATA").write_text(f"Name: {name}")
        (tmp_path / place / f"{name}-1.dist-info/entry_points.txt").write_text(
            f"[mkframe]\n{name}={name}"
        )
        (tmp_path / place / f"{name}.py").write_text(source)
        return os.environ | {"PYTHONPATH": str(tmp_path / place)}

    start_workers(1, env=install("theirs", "shared_one", "OLD = True"))
    install("ours", "own_one", "")
    ours = install("ours", "shared_one", "OLD = False")
    log = command("run", tiny, "--scheduler", address, status=1, env=ours, cwd=tmp_path).stderr
    assert "tcp://127.0.0.1:" in log
    assert "lacks own_one and has another version of shared_one" in log
    assert "images in" not in log
