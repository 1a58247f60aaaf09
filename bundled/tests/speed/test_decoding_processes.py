"""Decoding in processes gives what threads give, and leaves no process behind."""

import multiprocessing
import os
import sys

import numpy as np
import pytest
from dazoo_plugin_predict.features import backbone_features
from dazoo_plugin_speed import processes

from dazoo_core import DazooError, read_domain

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, threads decode")
PARTS = np.arange(40).reshape(10, 4)


@pytest.fixture
def many_cores(monkeypatch):
    monkeypatch.setattr(processes, "cores", lambda: 4)
    monkeypatch.setattr(processes, "IMAGES_FOR_A_PROCESS", 1)
    yield
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("slot", [2**20, 16])
def test_blocks_come_in_order_from_other_processes_whether_or_not_they_fit_a_slot(many_cores, monkeypatch, slot):
    monkeypatch.setattr(processes, "_SLOT_BYTES", slot)
    found = np.array(list(processes.map_blocks(lambda part: np.array([os.getpid(), *part]), PARTS)))
    assert np.array_equal(found[:, 1:], PARTS) and os.getpid() not in found[:, 0]


def test_features_are_the_same(toy_folder, tmp_path, monkeypatch, request):
    expected = backbone_features("digit-net", read_domain(toy_folder / "red"), 16)
    request.getfixturevalue("many_cores")
    monkeypatch.setenv("DAZOO_CACHE", str(tmp_path))
    assert np.array_equal(backbone_features("digit-net", read_domain(toy_folder / "red"), 16), expected)


def refuse(part):
    raise DazooError("Cannot read it.")


@pytest.mark.parametrize(("read", "message"), [(refuse, r"^Cannot read it\.$"), (lambda _: os._exit(1), "died")])
def test_an_error_or_a_death_is_one_message(many_cores, read, message):
    with pytest.raises(DazooError, match=message):
        list(processes.map_blocks(read, PARTS))
