import importlib.metadata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mkframe
from mkframe.api import Channel
from mkframe.pipeline.contracts.registry import Registry

STRANGER = Path(__file__).parent / "stranger.py"
SETTINGS = [
    "channels=[colours, phog360]",
    "proposer=squares",
    "proposer.keep=1000",
    "stages=[{use: mkl-svm, kernel: product, keep: 30}]",
    "stages+=[{use: nms, overlap: 0.7}, {use: svm, kernel: rbf}]",
    "rescorers=[nms, threshold]",
]


@pytest.fixture
def run(tiny, tmp_path):
    def call(*more, plugin=STRANGER, workers=1):
        return mkframe.run(
            tiny,
            settings=[*SETTINGS, *more],
            plugins=[plugin],
            out=tmp_path / "run",
            workers=workers,
        )

    return call


def test_a_strangers_components_train_save_and_detect(run):
    done = run(workers=2)
    assert done.map > 0.5
    model = mkframe.load(done.folder, [STRANGER])
    state = model.cascade.steps[-1].state.read()
    assert sorted(state["held out"]) == sorted(set(state["learned from"]))
    image = done.outcome.test.records[0].path
    assert model.detect(image) == done.model.detect(image) != []
    with pytest.raises(mkframe.MkframeError, match="No plugin has a channel 'colours'"):
        mkframe.load(done.folder)


@pytest.mark.parametrize("workers", [1, ThreadPoolExecutor(2)], ids=["in turn", "at once"])
def test_a_shared_head_is_cross_fitted_and_sees_the_images_in_one_order(run, workers):
    done = run("stages=[counter]", f"seed={workers == 1:d}", workers=workers)
    _, head, _, last = (step.state.read() for step in done.model.cascade.steps)
    assert head["in one task"] == head["with candidates"] == last["learned from"]
    assert last["mean"] == 2


def test_an_edited_plugin_is_computed_again_and_the_others_are_not(run, tmp_path):
    run()
    (tmp_path / "edited.py").write_text(STRANGER.read_text().replace("small - 0.5", "small - 0.4"))
    spent = run(plugin=tmp_path / "edited.py").outcome.core_seconds
    assert "colours" in spent
    assert "phog360" not in spent


def test_a_pairing_that_cannot_work_is_refused_before_any_work(run):
    with pytest.raises(
        mkframe.MkframeError, match="chi2 cannot compare the negative values of colours"
    ):
        run("stages.0.kernel=chi2")


@pytest.mark.parametrize(("fault", "cause"), [("raise", "on purpose"), ("nan", "non-finite")])
def test_a_failure_names_the_component_and_the_image(run, fault, cause):
    with pytest.raises(mkframe.MkframeError, match=rf"^colours failed on .*\d\.png: .*{cause}"):
        run(f"channels.colours.fault={fault}")


def test_two_claims_to_a_name_are_an_error_that_names_both(tmp_path):
    (tmp_path / "twin.py").write_text(STRANGER.read_text().replace('"colours"', '"ssim"'))
    registry = Registry([tmp_path / "twin.py"])
    with pytest.raises(mkframe.MkframeError, match=r"twin\.py and by builtin-channels"):
        registry.find(Channel, "ssim")
    assert registry.find(Channel, "phog180")


def test_a_misspelt_hook_is_an_error(tmp_path):
    (tmp_path / "a.py").write_text(
        STRANGER.read_text().replace("mkframe_kernels", "mkframe_kernel")
    )
    with pytest.raises(mkframe.MkframeError, match="unknown hook 'mkframe_kernel'"):
        Registry([tmp_path / "a.py"])


def test_a_broken_plugin_stops_only_those_who_need_it(monkeypatch):
    installed = importlib.metadata.entry_points(group="mkframe")
    broken = importlib.metadata.EntryPoint("needs-more", "no_such_module", "mkframe")
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda group: [broken, *installed])
    assert "no_such_module" in mkframe.list_plugins()["broken"]["needs-more"]
    assert Registry().find(Channel, "ssim")
    with pytest.raises(mkframe.MkframeError, match="needs-more is broken"):
        Registry().find(Channel, "more")
