import pytest

from mkframe.errors import MkframeError
from mkframe.recipe.files import installed_recipes
from mkframe.recipe.schema import load_recipe
from mkframe.recipe.sources import relocated


@pytest.fixture
def load(registry):
    return lambda *settings, source="voc2008": load_recipe(source, settings, registry)


@pytest.mark.parametrize("name", installed_recipes())
def test_every_installed_recipe_and_variant_is_valid_and_survives_resolving(load, tmp_path, name):
    for settings in [(), *load(source=name).variants.values()]:
        recipe = load(*settings, source=name)
        (tmp_path / "resolved.yaml").write_text(recipe.as_yaml(), "utf-8")
        assert load(source=tmp_path / "resolved.yaml").as_yaml() == recipe.as_yaml()


def test_the_papers_recipe_has_eighteen_kernels(load):
    assert [len(step.blocks) for step in load().steps[1:3]] == [18, 18]


def test_a_child_merges_maps_and_replaces_lists(load, tmp_path):
    text = "\ufeffextends: demo\r\nchannels: [ssim]\r\ndata: {test: {images: 7}}\r\n"
    (tmp_path / "demo.yaml").write_text(text, "utf-8")
    recipe = load(source=tmp_path / "demo.yaml")
    assert [channel.name for channel in recipe.channels] == ["ssim"]
    assert (recipe.data.test.images, recipe.data.test.split) == (7, "test")
    assert list(recipe.used_channels) == ["sparse-words", "ssim"]  # the proposer keeps its words


def test_settings_reach_into_lists_and_components(load):
    recipe = load(
        "stages.0.kernel=intersection", "stages.*.cost=1e-2",
        "channels-=ssim", "channels-=[phog180]", "channels+={use: ssim, words: 50}",
        "channels.phow-gray.step=8", "pyramid=2",
    )  # fmt: skip
    assert [(s.kernel.name, s.cost) for s in recipe.stages] == [
        ("intersection", 0.01),
        ("rbf-chi2", 0.01),
    ]
    assert [c.name for c in recipe.channels][3:] == ["phog360", "ssim"]
    assert (recipe.channels[1].step, recipe.channels[4].words, recipe.pyramid) == (8, 50, (2,))
    assert len(load("stages=1").stages) == 1


def test_a_swap_keeps_the_options_that_both_have(load):
    proposer = load("proposer.keep=7", "proposer.votes=9", "proposer=sliding-window").proposer
    assert (proposer.name, proposer.keep) == ("sliding-window", 7)


def test_class_names_stay_text(load):
    assert load("classes=[no, 1, 007, 1.50]").classes == ("no", "1", "007", "1.50")


def test_exact_switches_the_approximations_off(load):
    recipe = load("exact=true")
    stage, ssim = recipe.steps[1], recipe.used_channels["ssim"]
    assert not any([stage.narrow, stage.round_histograms, stage.errors_per_object, ssim.thin])
    assert recipe.used_channels["phow-color"].dimensions is None


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("chanels=[ssim]", "Did you mean 'channels'"),
        ("channels+=sim", r"channels\.6: .*Did you mean 'ssim'"),
        ("stages.1.kernel=rbf-chi", r"stages\.1\.kernel: .*Did you mean 'rbf-chi2'"),
        ("stages.0.channels=[phow-grey]", "Did you mean 'phow-gray'"),
        ("proposer.kep=1", "Did you mean 'keep'"),
        ("proposer=nms", "No plugin has a proposer 'nms'"),
        ("rescorers.0.overlap=2", r"rescorers\.0\.overlap: .*less than or equal to 1"),
        ("stages.5.keep=1", "no single item '5'"),
        ("channels+=ssim", "listed twice"),
        ("training.memory=", "none is given"),
        ("classes", "KEY=VALUE"),
        ("classes=[a", "not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(load, setting, message):
    with pytest.raises(MkframeError, match=message):
        load(setting)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: a.yaml", "circle"),
        ("seed: 1\nseed: 2", "line 2.*given twice"),
        ("- a list", "must be a map"),
        ("[" * 5000, "nested"),
        ("#" * 200_000, "larger"),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "expands",
        ),
        ("extends: demo\nseed: !!python/object/apply:os.getpid []", "seed: Input should be"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_past_a_limit_is_refused(load, tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(MkframeError, match=message):
        load(source=tmp_path / "a.yaml")


def test_other_data_keeps_the_recipes_splits_where_it_has_them(load, registry, tmp_path, write_voc):
    for splits, expected in [
        ({"train": 1, "val": 1, "test": 1}, ("train", "val")),
        ({"trainval": 1, "test": 1}, ("trainval", "test")),
    ]:
        data = relocated(load().data, write_voc(tmp_path / expected[0], **splits), registry)
        assert (data.train.split, data.test.split) == expected
