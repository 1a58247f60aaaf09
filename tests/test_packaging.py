"""What each distribution imports and declares."""

import ast
import importlib
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import dazoo_core

ROOT = Path(__file__).parents[1]
PLUGINS = sorted(path.parent for path in ROOT.glob("plugins/*/pyproject.toml"))
BUNDLED = sorted(ROOT.glob("bundled/dazoo_plugin_*"))
NAMESPACES = """
    commands config data errors files grid host interfaces nn plugins plugins.registry
    progress records run settings testing training
"""
PUBLIC_MODULES = {"dazoo_core", *(f"dazoo_core.{name}" for name in NAMESPACES.split())}
PROVIDERS = metadata.packages_distributions()


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]


def requirements(folder):
    about = project(folder)
    extras = (own for name, own in about.get("optional-dependencies", {}).items() if name not in ("all", "dev", "test"))
    return [Requirement(text) for text in (*about["dependencies"], *(text for own in extras for text in own))]


def imports(folder):
    """Each imported module, with the names taken from it."""
    for path in folder.glob("**/*.py" if folder in BUNDLED else "dazoo_*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((alias.name, []) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module, [alias.name for alias in node.names]
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "dazoo_core":
                yield "dazoo_core", [node.attr]


@pytest.mark.parametrize("folder", BUNDLED + PLUGINS, ids=lambda folder: folder.name)
def test_a_plugin_imports_only_the_public_api(folder):
    for module, names in imports(folder):
        if module.partition(".")[0] == "dazoo_core":
            assert module in PUBLIC_MODULES
            public = importlib.import_module(module).__all__
            assert [name for name in names if name not in public and f"{module}.{name}" not in PUBLIC_MODULES] == []


@pytest.mark.parametrize("folder", [ROOT, *PLUGINS], ids=["core", *(folder.name for folder in PLUGINS)])
def test_every_import_is_a_dependency_with_a_lower_bound(folder):
    modules = [module for part in [folder, *BUNDLED * (folder == ROOT)] for module, _ in imports(part)]
    ours = {"dazoo_core", *(package.name for package in BUNDLED)}
    declared = {canonicalize_name(own.name) for own in (*requirements(ROOT), *requirements(folder))}
    declared |= {"dazoo", project(folder)["name"]}
    for package in {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - ours:
        providers = PROVIDERS.get(package, [package])
        assert declared & set(map(canonicalize_name, providers)), package
    assert [own.name for own in requirements(folder) if ">=" not in str(own.specifier)] == []


def test_the_all_extra_names_every_plugin():
    assert project(ROOT)["optional-dependencies"]["all"] == [project(folder)["name"] for folder in PLUGINS]


def test_each_bundled_plugin_has_an_entry_point():
    modules = project(ROOT)["entry-points"]["dazoo"].values()
    assert sorted(modules) == [
        "dazoo_core.builtins",
        *(p.name for p in BUNDLED),
    ]


def test_the_manual_says_what_each_plugin_is_for():
    manual = (ROOT / "docs/install.md").read_text("utf-8")
    names = [folder.name.removeprefix("dazoo_plugin_") for folder in BUNDLED + PLUGINS]
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_install_lines_of_the_first_release_send_pip_to_no_index_for_a_plugin():
    installed_alone = """
        adversarial afn analysis cdan clip clustering dann datasets ddaig demo discrepancy export frozen generalization
        mcc mdd osbp ray report selection selftraining slurm sourcefree tffn
    """
    for name, allowed in (dict.fromkeys(installed_alone.split(), ()) | {"adapt": ["dazoo-plugin-frozen"]}).items():
        needed = [Requirement(text).name for text in project(ROOT / "plugins" / name)["dependencies"]]
        assert [other for other in needed if other.startswith("dazoo-") and other not in allowed] == [], name


def test_each_name_of_the_first_release_is_there_or_in_the_changelog():
    names = (ROOT / "tests/names-0.1.0.txt").read_text("utf-8").split()
    table = dict(re.findall(r"(?m)^ *\| (`.+) \| (.+) \|$", (ROOT / "CHANGELOG.md").read_text("utf-8")))
    places = {name: place for listed, place in table.items() for name in re.findall(r"\w+", listed)}
    for name in set(names) - set(dazoo_core.__all__):
        if module := re.fullmatch(r"`(dazoo_[\w.]+)`", places[name]):
            assert hasattr(importlib.import_module(module[1]), name), name
