from mkframe_lbp import Lbp

import mkframe
from mkframe.testing import check


def test_it_keeps_the_contract_of_a_channel():
    check(Lbp)


def test_mkframe_finds_it():
    assert "lbp" in [item["name"] for item in mkframe.list_plugins()["components"]]
