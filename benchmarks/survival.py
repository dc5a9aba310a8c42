"""The benchmarks on kills, Ctrl-C, limits, a cluster and installing. They need no data."""

import contextlib
import heapq
import json
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from PIL import Image

from benchmarks.bench import MKFRAME, Result, at_most, usage, versus, with_cache
from mkframe.runtime.spare_cores import cores_for

ROOT = Path(__file__).parents[1]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def _demo(folder, *more):
    return [*MKFRAME, "run", "demo", "--out", str(folder), *more], with_cache(folder / "cache")


def _detections(folder):
    return {path.name: path.read_bytes() for path in (folder / "detections").iterdir()}


def kills(bench):
    """Twenty times, the run is killed at a random moment of its first few seconds."""
    with tempfile.TemporaryDirectory() as name:
        calm, killed, stopped = (Path(name, x) for x in ("calm", "killed", "stopped"))
        whole = usage(*_demo(calm)).wall
        line, environment = _demo(killed)
        count = 0
        for _ in range(20):
            with subprocess.Popen(line, env=environment, start_new_session=True, **QUIET) as run:
                try:
                    run.wait(random.uniform(0.3, 2 + whole / 10))
                except subprocess.TimeoutExpired:
                    os.killpg(run.pid, signal.SIGKILL)
                    count += 1
        usage(line, environment)
        same = _detections(killed) == _detections(calm)
        yield Result(
            f"The demo after {count} kills", "same" if same else "differs", met=same and count == 20
        )

        line, environment, waits = *_demo(stopped), []
        for _ in range(4):
            with subprocess.Popen(line, env=environment, preexec_fn=_hear_ctrl_c, **QUIET) as run:
                time.sleep(random.uniform(2, 2 + whole / 6))
                start = time.perf_counter()
                os.killpg(run.pid, signal.SIGINT)
            waits.append(time.perf_counter() - start)
        yield at_most("From Ctrl-C to the end, worst of four", max(waits), 2)


def _hear_ctrl_c():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def cluster(bench):
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        file, local, remote = (Path(name, x) for x in ("scheduler.json", "local", "remote"))
        shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        worker = ["worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0"]
        for own in (["scheduler", "--port", "0"], worker, worker):
            line = [sys.executable, "-m", "dask", *own, *shared, "--scheduler-file", file]
            stack.callback(subprocess.Popen(line, cwd=name, **QUIET).kill)
        here = usage(*_demo(local, "--workers", "2")).wall
        there = usage(*_demo(remote, "--scheduler", json.loads(file.read_text())["address"])).wall
        assert _detections(local) == _detections(remote)
    yield at_most(
        "The demo on two Dask workers against two local ones", there / here, 1.15, "{:.2f}×".format
    )


def prediction(bench):
    """From the run's task times: phases follow each other, and a free core takes the next task.

    What is not in a task stays serial. The file system and the network are taken to be free.
    """
    metrics = json.loads((bench.run / "metrics.json").read_text())
    phases = metrics["phases"]
    serial = sum(metrics["core_seconds"].values()) - sum(sum(x["seconds"]) for x in phases)

    def wall(cores, lending):
        times = (_with_spare_cores(x, cores) if lending else x["seconds"] for x in phases)
        return serial + sum(_makespan(tasks, cores) for tasks in times)

    for lending, title in ((True, "cores"), (False, "machines of one core")):
        for cores in (16, 32, 128):
            work = f"Predicted wall time on {cores} {title}"
            result = versus(work, wall(cores, lending), "two", wall(2, lending), 10)
            yield result if lending and cores == 32 else result._replace(target="", met=None)


def _with_spare_cores(phase, cores):
    """The tasks' wall times, if the cores that each is lent are on its own machine."""
    if "sizes" not in phase:
        return phase["seconds"]
    tasks = zip(phase["seconds"], phase["parts"], cores_for(phase["sizes"], cores), strict=True)
    return [
        seconds + sum(_makespan(parts, own) - sum(parts) for parts in calls)
        for seconds, calls, own in tasks
    ]


def _makespan(tasks, cores):
    ends = [0.0] * cores
    for seconds in tasks:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)


def limits(bench):
    """Each is refused by the command line, in 2 GB of address space."""
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    aliases = "a0: &a0 [x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)
    )
    cases = {
        "XML entities": (
            "a.xml",
            f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]><annotation>&e9;</annotation>',
            0,
        ),
        "XML bytes": ("a.xml", "<annotation>", 3 << 30),
        "COCO bytes": ("a.json", "{", 3 << 30),
        "COCO nesting": ("a.json", '{"categories": 1, "images": ' + "[" * 10**6, 0),
        "CSV bytes": ("a.csv", "filename,class,xmin,ymin,xmax,ymax\n", 3 << 30),
        "YAML aliases": ("recipe.yaml", aliases, 0),
        "YAML nesting": ("recipe.yaml", "[" * 50_000, 0),
        "YAML bytes": ("recipe.yaml", "a", 3 << 30),
        "extends": ("recipe.yaml", "extends: recipe.yaml", 0),
        "model.json bytes": ("model.json", "{", 3 << 30),
        "pixels": ("a.xml", "<annotation/>", 0),
    }
    for title, (name, text, size) in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            path.write_text(text)
            os.truncate(path, size or len(text))
            Image.new("1", (12_000, 12_000) if title == "pixels" else (9, 9)).save(
                f"{folder}/a.png"
            )
            own = {"recipe.yaml": ["run", path], "model.json": ["detect", folder, folder]}
            start = time.perf_counter()
            done = subprocess.run(
                [*MKFRAME, *own.get(name, ["train", folder, "--out", f"{folder}/m"])],
                capture_output=True,
                text=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
            )
        assert done.stderr.splitlines()[-1].startswith("Error: "), done.stderr
        assert "memory" not in done.stderr, done.stderr
        yield at_most(f"Refusing: {title}", time.perf_counter() - start, 2)


def installs(bench):
    """The last commit as an sdist, as a wheel built from that, and by a git URL."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["git", "clone", "-q", ROOT, folder / "clone"], check=True)
        usage(
            [_new_python(folder / "build", "build"), "-m", "build", folder / "clone", "-o", folder]
        )
        sources = {"a wheel": next(folder.glob("*.whl")), "an sdist": next(folder.glob("*.tar.gz"))}
        for number, (title, source) in enumerate(
            (sources | {"a git URL": f"git+{ROOT.as_uri()}"}).items()
        ):
            place = folder / str(number)
            line = [_new_python(place, source).with_name("mkframe"), "run", "demo"]
            subprocess.run(line, cwd=place, env=with_cache(place / "cache"), check=True, **QUIET)
            found = json.loads((place / "runs/demo/metrics.json").read_text())["map"]
            yield Result(f"The demo's mAP, installed from {title}", f"{found:.3f}", met=found > 0.9)


def _new_python(folder, requirement):
    venv.create(folder, with_pip=True)
    usage([folder / "bin/python", "-m", "pip", "install", "-q", requirement])
    return folder / "bin/python"
