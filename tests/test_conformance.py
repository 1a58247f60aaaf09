"""Every installed method, backbone, data set and metric passes the public kit."""

import pytest

from dazoo_core import available
from dazoo_core.plugins.registry import registry
from dazoo_core.testing import assert_conforms, checks_for, disagreements_across_processes

METHODS = [method["name"] for method in available("methods")]
OTHERS = [name for kind in ("datasets", "metrics") for name in registry().names(kind)]
# test_discovery covers `listing` for all plugins at once, and the last test here `processes`.
TOGETHER = ("listing", "processes")
DEAR = ("learns", "backbones", "repeats", "bf16")


@pytest.mark.parametrize(
    ("name", "check"),
    [
        pytest.param(name, check, marks=[pytest.mark.slow] * (check in DEAR))
        for name in (*METHODS, *OTHERS, "digit-net")
        for check in checks_for(name)
        if check not in TOGETHER
    ],
)
def test_conforms(name, check):
    assert_conforms(name, check)


@pytest.mark.slow
def test_two_processes_agree_with_one_for_every_method(tmp_path):
    assert disagreements_across_processes(METHODS, tmp_path) == {}
