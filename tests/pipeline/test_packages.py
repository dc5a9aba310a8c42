import os
import subprocess
import sys
from pathlib import Path

import pytest

import mkframe

LBP = Path(__file__).parents[2] / "plugins/mkframe-lbp"


def test_a_new_plugin_installs_passes_its_tests_and_takes_part_in_a_run(tiny, command, tmp_path):
    command("new-plugin", "My_Edges", cwd=tmp_path)
    package, site = tmp_path / "mkframe-my-edges", tmp_path / "site"
    install = [
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        package,
    ]
    subprocess.run([sys.executable, "-m", *install], check=True)
    installed = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "tests"], cwd=package, env=installed, check=True
    )
    settings = [
        "--set",
        "channels=my-edges",
        "--set",
        "stages=1",
        "--set",
        "channels.0.samples=2000",
    ]
    assert (
        "my-edges"
        in command("run", tiny, *settings, "--workers", 1, env=installed, cwd=tmp_path).stdout
    )


@pytest.mark.parametrize("name", ["../x", "3d", "ssim", "taken"])
def test_a_name_that_cannot_work_is_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mkframe-taken/mine").mkdir(parents=True)
    with pytest.raises(mkframe.MkframeError):
        mkframe.new_plugin(name)
    assert len(list(tmp_path.rglob("*"))) == 2


def test_the_tutorial_shows_the_lbp_plugin_as_it_is():
    tutorial = (LBP.parents[1] / "docs/tutorial.md").read_text("utf-8")
    assert (LBP / "mkframe_lbp.py").read_text("utf-8") in tutorial
