import numpy as np
import pytest
import safetensors.numpy

from mkframe.errors import DamagedFileError
from mkframe.ops.maps import Grid
from mkframe.runtime import statefile

TREE = {
    "array": np.arange(12, dtype=np.int16).reshape(3, 4).T,
    "dict": {"=ü/": [1, 2.5, None, True, "text", np.empty((0, 4))]},
    "grid": Grid(2, 3, 5),
}


@pytest.mark.parametrize("shared", [False, True])
def test_a_tree_comes_back_as_it_was(tmp_path, shared):
    statefile.save(tmp_path / "a", TREE)
    np.testing.assert_equal(statefile.load(tmp_path / "a", shared=shared), TREE)


def test_a_file_is_plain_safetensors(tmp_path):
    statefile.save(tmp_path / "a", TREE)
    np.testing.assert_array_equal(safetensors.numpy.load_file(tmp_path / "a")["0"], TREE["array"])


def test_any_damage_is_noticed_or_harmless(tmp_path):
    statefile.save(tmp_path / "a", TREE)
    content, noticed = (tmp_path / "a").read_bytes(), 0
    for place in range(len(content)):
        flipped = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for damaged in (content[:place], flipped):
            (tmp_path / "b").write_bytes(damaged)
            try:
                np.testing.assert_equal(statefile.load(tmp_path / "b"), TREE)
            except DamagedFileError:
                noticed += 1
    assert noticed > 1.8 * len(content)


@pytest.mark.parametrize("value", [object(), np.array([object()]), {1: 2}])
def test_what_would_need_a_pickle_is_refused(tmp_path, value):
    with pytest.raises(TypeError, match="cannot save"):
        statefile.save(tmp_path / "a", {"value": value})
    assert not list(tmp_path.iterdir())
