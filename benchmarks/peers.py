"""The peers. Those that clash with mkframe's own libraries get an environment of their own."""

import ctypes
import ctypes.util
import json
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np

from benchmarks.bench import usage

HERE = Path(__file__).parent


def peer_command(script: str, *arguments: object, environment: str = "peer") -> list[object]:
    folder = HERE / ".peers" / environment
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    requirements, installed = HERE / f"{environment}-requirements.txt", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", requirements], check=True)
        installed.write_text(requirements.read_text())
    return [python, HERE / "peer_scripts" / f"{script}.py", *arguments]


def run_peer(script: str, *arguments: object, environment: str = "peer"):
    """The JSON in the last line that a peer's script prints."""
    line = peer_command(script, *arguments, environment=environment)
    return json.loads(usage(line).output.splitlines()[-1])


class VlFeat:
    """Dense SIFT from the system's VLFeat (Debian: libvlfeat-dev)."""

    def __init__(self):
        name = ctypes.util.find_library("vl")
        if name is None:
            sys.exit("The benchmark `sift` needs VLFeat. On Debian: apt-get install libvlfeat-dev")
        self.vl = ctypes.CDLL(name)
        self.vl.vl_dsift_new_basic.restype = ctypes.c_void_p

    def describe(self, plane, cell, step):
        height, width = plane.shape
        dsift = ctypes.c_void_p(self.vl.vl_dsift_new_basic(width, height, step, cell))
        # Its setters are inline functions, so the flag is set in the struct: after eight integers
        # for the size, steps and bounds, and five for the geometry.
        fields = ctypes.cast(dsift, ctypes.POINTER(ctypes.c_int))
        assert list(fields[8:14]) == [8, 4, 4, cell, cell, 0]
        fields[13] = 1
        self.vl.vl_dsift_process(dsift, np.ascontiguousarray(plane).ctypes.data_as(ctypes.c_void_p))
        self.vl.vl_dsift_delete(dsift)
