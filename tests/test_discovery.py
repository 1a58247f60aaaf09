import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from dazoo_plugin_info.directory import first_party

from dazoo_core import DazooError, use_plugin_file
from dazoo_core.plugins import extensions
from dazoo_core.plugins.registry import KINDS, PLUGIN_FILES, registry

OFFER = """
from dazoo_core import MethodSpec, hookimpl
@hookimpl
def dazoo_methods():
    return [MethodSpec({name!r}, "nowhere:Nothing")]
"""

IDEA = '''
import torch.nn.functional as F
from dazoo_core import Method

class Idea(Method):
    """An idea."""

    def step(self, batch, ctx):
        yield {"source": F.cross_entropy(self(batch.source.inputs), batch.source.labels)}
'''


@pytest.fixture
def dazoo_with(tmp_path):
    """Runs `dazoo` in a new process that also finds plugins with the given source code."""

    def run(plugins, *arguments):
        for name, source in plugins.items():
            (tmp_path / f"{name}.py").write_text(source)
            (about := tmp_path / f"{name}_dist-1.0.dist-info").mkdir(exist_ok=True)
            (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}-dist\nVersion: 1.0\n")
            (about / "entry_points.txt").write_text(f"[dazoo]\n{name} = {name}\n")
        command = [sys.executable, "-m", "dazoo_core", *arguments]
        return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True)

    return run


@pytest.fixture
def own_plugin_files(monkeypatch):
    monkeypatch.setenv(PLUGIN_FILES, "")
    yield
    registry.cache_clear()


@pytest.mark.parametrize("arguments", [["list", "methods"], ["--help"], ["train", "--help"], ["bench", "--help"]])
def test_listing_and_help_import_neither_torch_nor_timm(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "dazoo_core", *arguments]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "timm", "sklearn", "pandas", "matplotlib"}
    assert arguments[0] != "list" or not imported & {"pydantic", "filelock"}


def test_broken_and_incompatible_plugins_are_reported_and_the_others_load(dazoo_with):
    plugins = {
        "a_broken": "raise RuntimeError('out of order')",
        "b_future": "DAZOO_API = 99\n" + OFFER.format(name="future"),
        "c_fine": OFFER.format(name="fine"),
    }
    listed = dazoo_with(plugins, "list", "methods", "--json")
    names = {method["name"] for method in json.loads(listed.stdout)}
    assert {"fine", "source-only"} <= names and "future" not in names
    assert "a_broken-dist was left out: RuntimeError: out of order" in listed.stderr
    states = {p["package"]: p["state"] for p in json.loads(dazoo_with(plugins, "list", "plugins", "--json").stdout)}
    assert "plugin API 99" in states["b_future-dist"]
    assert states["c_fine-dist"] == "ok"


def test_two_claims_to_one_name_are_reported_by_distribution(dazoo_with):
    plugins = {"one": OFFER.format(name="twin"), "two": OFFER.format(name="twin")}
    assert "claimed by one-dist and two-dist" in dazoo_with(plugins, "info", "twin").stderr
    assert "In one-dist, the method 'twin' is also claimed by two-dist" in dazoo_with(plugins, "list", "plugins").stderr


def test_a_missing_first_party_method_says_what_to_install(monkeypatch):
    monkeypatch.setattr(registry(), "plugins", [plugin for plugin in registry().plugins if plugin.name != "mcc"])
    with pytest.raises(DazooError, match=r"dazoo-plugin-mcc, which is not installed.*pip install \. \./plugins/mcc"):
        registry().find("methods", "mcc")


@pytest.mark.parametrize("kind", KINDS)
def test_the_directory_of_first_party_names_is_complete(kind):
    ours = {f"dazoo-plugin-{folder.name}" for folder in (Path(__file__).parents[1] / "plugins").iterdir()}
    installed = {
        spec.name: plugin.distribution.removeprefix("dazoo-plugin-")
        for spec, plugin in registry().offers(kind)
        if plugin.distribution in ours
    }
    assert installed == first_party(kind)


def test_a_file_is_a_plugin(cli, toy_folder, tmp_path, own_plugin_files):
    (idea := tmp_path / "idea.py").write_text(IDEA)
    grid = ["--backbones", "digit-net", "--size", 16, "--steps", 2, "--tasks", "red:green", "--out", tmp_path / "grid"]
    status, printed = cli("bench", toy_folder, "--methods", "idea", *grid, "--plugin", idea)
    assert status == 0 and "idea" in printed
    idea.write_text("x = 1")
    status, printed = cli("list", "methods", "--plugin", idea)
    assert status == 1 and "defines no subclass" in printed


def test_an_extension_comes_from_its_plugin_or_says_what_to_install(tmp_path, own_plugin_files, monkeypatch):
    monkeypatch.setattr("dazoo_plugin_info.directory._directory", lambda: {"absent": {"extensions": ["elsewhere"]}})
    (tmp_path / "supplier.py").write_text(
        "from dazoo_core import hookimpl\n"
        "from dazoo_core.plugins import ExtensionSpec\n"
        "dazoo_extensions = hookimpl(lambda: [ExtensionSpec('root', 'math:sqrt')])\n"
    )
    use_plugin_file(tmp_path / "supplier.py")
    assert extensions.root(9) == extensions.extension("root")(9) == 3
    with pytest.raises(DazooError, match="dazoo-plugin-absent, which is not installed"):
        extensions.extension("elsewhere")
    assert not hasattr(extensions, "nowhere")


def test_a_plugin_may_import_what_another_supplies(dazoo_with):
    plugins = {"a_early": "from dazoo_core import available\n" + OFFER.format(name="early")}
    assert "early" in dazoo_with(plugins, "list", "methods").stdout


def test_a_variable_picks_the_plugins_that_load(dazoo_with, monkeypatch):
    monkeypatch.setenv("DAZOO_PLUGINS", "Dann, mcc")
    listed = json.loads(dazoo_with({}, "list", "methods", "--json").stdout)
    assert [method["name"] for method in listed] == ["dann", "mcc", "source-only"]
    assert "the plugin cdan, which DAZOO_PLUGINS leaves out" in dazoo_with({}, "info", "cdan").stderr
