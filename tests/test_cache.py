"""The cache is never stale, and stays within its limit."""

import os
import shutil
import time
from collections import namedtuple

import numpy as np
import pytest
import safetensors.torch
from dazoo_plugin_imaging.files import open_image
from dazoo_plugin_info.cache import cache_info, clear_cache
from dazoo_plugin_predict.features import backbone_features

import dazoo_core
import dazoo_core.data
import dazoo_core.run
from dazoo_core import DazooError, read_domain
from dazoo_core.data import index, store
from dazoo_core.data.store import KEY, Store
from dazoo_core.run import Workspace
from dazoo_core.testing import first_difference


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DAZOO_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(toy_folder, tmp_path):
    """Bitmaps, so that all files have one size."""
    (folder := tmp_path / "images").mkdir()
    for at, name in enumerate(["bars", "checks", "columns"]):
        open_image(str(toy_folder / "red" / name / "0.png")).save(folder / f"{at}.bmp")
    return folder


def features(folder, backbone="digit-net", workspace=None):
    return backbone_features(backbone, read_domain(folder), 32, workspace=workspace)


def fill(first, count):
    """Ask one store for rows of a kilobyte."""
    keys = np.array([f"{number:032}" for number in range(first, first + count)], KEY)
    return Store("pixels", 0, (1000,), np.uint8).rows(keys, lambda at: (np.ones((1, 1000), np.uint8) for _ in at), "")


def test_a_changed_image_is_seen_even_with_its_size_and_time_restored(folder):
    time.sleep(0.03)
    before, stat = features(folder), (folder / "0.bmp").stat()
    (folder / "0.bmp").write_bytes((folder / "1.bmp").read_bytes())
    os.utime(folder / "0.bmp", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert not np.array_equal(before[0], before[1])
    assert np.array_equal(features(folder), before[[1, 1, 2]])


def test_an_image_that_changes_after_it_was_hashed_is_not_cached(folder):
    workspace, domain, original = Workspace(), read_domain(folder), (folder / "0.bmp").read_bytes()
    workspace.keys(domain)
    shutil.copy(folder / "1.bmp", folder / "0.bmp")
    with pytest.raises(DazooError, match=r"0\.bmp changed while"):
        backbone_features("digit-net", domain, 32, workspace=workspace)
    (folder / "0.bmp").write_bytes(original)
    assert not np.array_equal(*features(folder)[:2])


def test_changed_weights_in_the_same_file_give_new_features(folder, tmp_path):
    found = []
    for seed in (0, 1, 0):
        weights = dazoo_core.run.build_backbone("test_resnet", 32, "random", seed).network.state_dict()
        safetensors.torch.save_file(weights, tmp_path / "weights.safetensors")
        found.append(features(folder, f"test_resnet@{tmp_path / 'weights.safetensors'}"))
    assert np.array_equal(found[0], found[2]) and not np.allclose(found[0], found[1])


def test_unchanged_files_are_not_read_again(folder, monkeypatch):
    time.sleep(0.03)
    before = features(folder)
    monkeypatch.setattr(index, "decode", None)
    assert np.array_equal(features(folder), before)


@pytest.mark.parametrize("fault", ["no room", "no folder", "cut off"])
def test_a_run_is_the_same_without_a_working_cache(quick, tmp_path, cache, monkeypatch, fault):
    dazoo_core.train(**quick)
    if fault == "cut off":
        for shard in cache.glob("*/*.safetensors"):
            shard.write_bytes(shard.read_bytes()[:-10])
    else:
        clear_cache()
        monkeypatch.setenv(*{"no room": ("DAZOO_CACHE_GB", "0"), "no folder": ("DAZOO_CACHE", __file__)}[fault])
    dazoo_core.train(**quick | {"out": tmp_path / "again"})
    assert first_difference(quick["out"], tmp_path / "again") is None
    assert bool(sum(entry.bytes for entry in cache_info())) == (fault == "cut off")


def test_idle_rows_make_way_within_the_limit_and_busy_ones_do_not(cache, monkeypatch):
    monkeypatch.setenv("DAZOO_CACHE_GB", "0.0001")
    assert fill(0, 60) and not fill(100, 60)
    for shard in cache.glob("*/*.safetensors"):
        os.utime(shard, (0, 0))
    assert fill(100, 60).read(np.arange(60)).all()
    assert 60_000 < sum(entry.bytes for entry in cache_info()) <= 100_000


def test_filling_stops_when_the_disk_runs_low(monkeypatch):
    free = iter([3e9, 3e9, 3e9, 1e9])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(next(free)))
    monkeypatch.setattr(store, "_SHARD_BYTES", 10_000)
    assert fill(0, 60) is None
    assert sum(entry.bytes for entry in cache_info()) < 22_000


def test_clear_removes_only_what_is_ours(cache, cli):
    fill(0, 3)
    (cache / "my-notes").mkdir()
    assert "pixels" in cli("cache", "info")[1] and cli("cache", "clear")[0] == 0
    assert [path.name for path in cache.iterdir()] == ["my-notes"]
