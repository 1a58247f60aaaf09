"""The core stays small, names no adaptation method and no benchmark, and works with no plugin at all."""

import re
from pathlib import Path

import pytest
from dazoo_plugin_info.directory import first_party

import dazoo_core
from dazoo_core.plugins.registry import ONLY_PLUGINS, registry

CORE = Path(dazoo_core.__file__).parent
SOURCES = sorted([*CORE.rglob("*.py"), *CORE.rglob("*.pyi")])


@pytest.fixture
def no_plugins(monkeypatch):
    monkeypatch.setenv(ONLY_PLUGINS, "builtins")
    registry.cache_clear()
    yield
    registry.cache_clear()


def test_the_core_has_at_most_8000_lines():
    assert sum(len(path.read_text("utf-8").splitlines()) for path in SOURCES) <= 8000


def test_the_top_level_has_at_most_70_names():
    assert len(dazoo_core.__all__) <= 70


@pytest.mark.parametrize("tune", ["head", "all"])
def test_the_core_alone_runs_a_source_only_grid_on_folders(toy_folder, no_plugins, cli, tmp_path, tune):
    options = [
        "--backbones",
        "digit-net",
        "--size",
        "16",
        "--steps",
        "3",
        "--batch",
        "8",
        "--tasks",
        "red:green,red:blue",
        "--device",
        "cpu",
    ]
    status, printed = cli("bench", toy_folder, *options, "--tune", tune, "--out", tmp_path)
    assert status == 0, printed
    assert [plugin.name for plugin in registry().plugins] == ["builtins"]
    cells = dazoo_core.read_cells(tmp_path)
    assert sorted((cell.key.method, cell.key.target, cell.status) for cell in cells) == [
        ("source-only", "blue", "done"),
        ("source-only", "green", "done"),
    ]


def test_a_feature_of_a_plugin_that_is_switched_off_names_the_switch(toy_folder, no_plugins, cli):
    status, printed = cli("bench", toy_folder, "--backbones", "digit-net", "--dry-run")
    assert status == 1 and "DAZOO_PLUGINS=builtins" in printed


def test_the_core_names_no_adaptation_method_and_no_benchmark():
    ordinary_words = {"shot", "digits", "propagation", "centring", "zero-shot"}
    names = {*first_party("methods"), *first_party("datasets")} - ordinary_words
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, names))})\b", re.IGNORECASE)
    assert [(path.name, name) for path in SOURCES for name in pattern.findall(path.read_text("utf-8"))] == []


def test_the_core_imports_no_plugin():
    assert [path.name for path in SOURCES if "dazoo_plugin_" in path.read_text("utf-8")] == []
