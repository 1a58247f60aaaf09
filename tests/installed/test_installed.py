"""The packages as users get them, and the manual's examples as printed."""

import csv
import fnmatch
import json
import re
import shlex
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from dazoo_core.testing import toy_dataset, write_folders

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PLUGINS = sorted(path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml"))
BUNDLED = list(ROOT.glob("bundled/dazoo_plugin_*"))
BLOCK = re.compile(r'^```(sh|python)(?: title="(.+)")?\n((?s:.*?))^```', re.MULTILINE)

ALONE = """
import importlib, os, sys, traceback
import dazoo_core.testing
from dazoo_core.plugins.registry import registry
from dazoo_plugin_info.directory import _directory

def check(folder):
    parent, name = os.path.split(folder)
    required = _directory().get(name, {}).get("requires", [])
    sys.path += [folder, *(os.path.join(parent, other) for other in required)]
    importlib.invalidate_caches()
    registry.cache_clear()
    (plugin,) = (plugin for plugin in registry().plugins if plugin.distribution == f"dazoo-plugin-{name}")
    assert not plugin.error, plugin.error
    assert [spec.load() for specs in plugin.offers.values() for spec in specs]
    for spec in plugin.offers["methods"]:
        dazoo_core.testing.assert_conforms(spec.name, "saves")

for folder in sys.argv[1:]:
    if (child := os.fork()) == 0:  # importing torch once saves minutes
        try:
            check(folder)
            print(os.path.basename(folder), flush=True)
        except BaseException:
            print(folder, traceback.format_exc(), flush=True)
        os._exit(0)
    os.waitpid(child, 0)
"""


def methods(shell):
    return [method["name"] for method in json.loads(shell("dazoo list methods --json"))]


def finished(grid):
    with (grid / "results.csv").open(encoding="utf-8-sig") as file:
        return {row["method"] for row in csv.DictReader(file) if row["status"] == "done"}


def follow(page, shell, folder):
    """Write a page's titled files and run its other code, but for what sets up a clone. Returns the output."""
    printed = ""
    for language, title, code in BLOCK.findall((ROOT / page).read_text("utf-8")):
        if title:
            (folder / title).write_text(code)
        elif not re.search(r"^(make|git) ", code, re.MULTILINE):
            printed += shell(code if language == "sh" else f"python -c {shlex.quote(code)}")
    return printed


def test_every_distribution_is_typed_licensed_and_has_no_tests(dist):
    wheels, sdists = list(dist.glob("*.whl")), list(dist.glob("*.tar.gz"))
    assert len(wheels) == len(sdists) == len(PLUGINS) + 1
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            names = archive.namelist()
        assert fnmatch.filter(names, "dazoo_*/py.typed") and fnmatch.filter(names, "*/licenses/LICENSE"), wheel
        assert not fnmatch.filter(names, "tests/*"), wheel
    for sdist in sdists:
        with tarfile.open(sdist) as archive:
            assert all(member.isfile() for member in archive), sdist


def test_the_core_wheel_works_alone_and_a_plugin_comes_and_goes(shell, dist, toy_folder, tmp_path):
    grid = f"dazoo bench {toy_folder} --methods all --backbones digit-net --size 16 --steps 3 --tasks red:blue --out"
    (tmp_path / "dist").symlink_to(dist)
    shell(f"pip install dist/dazoo-*.whl; {grid} alone")
    assert finished(tmp_path / "alone") == {"source-only"}
    assert "pip install . ./plugins/mcc" in shell("dazoo info mcc", succeeds=False)
    shell(f"pip install --no-index --find-links dist dazoo-plugin-mcc; {grid} both")
    assert finished(tmp_path / "both") == set(methods(shell)) == {"mcc", "source-only"}
    shell("pip uninstall -y dazoo-plugin-mcc")
    assert methods(shell) == ["source-only"]


def test_it_installs_from_a_git_url_and_from_a_clone(shell, tmp_path):
    repository = tmp_path / "repository"
    for name in ("dazoo_core", "bundled", "plugins/mcc", "plugins/dann"):
        shutil.copytree(ROOT / name, repository / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, repository)
    commit = "git init -q && git add . && git -c user.name=A -c user.email=a@example.org commit -qm One"
    subprocess.run(commit, shell=True, cwd=repository, check=True)
    (line,) = re.findall(r"^pip install .*git\+.*$", (ROOT / "docs/install.md").read_text("utf-8"), re.MULTILINE)
    shell(f"REPO={repository.as_uri()}; {line}")
    assert methods(shell) == ["mcc", "source-only"]
    shell("pip uninstall -y dazoo dazoo-plugin-mcc; cd repository; pip install . ./plugins/dann")
    assert methods(shell) == ["dann", "source-only"]


def test_each_plugin_works_with_the_core_and_what_it_requires(shell, dist, tmp_path):
    for name in PLUGINS:
        shutil.unpack_archive(next(dist.glob(f"dazoo_plugin_{name}-*.whl")), tmp_path / "plugins" / name, "zip")
    shell(f"pip install {dist}/dazoo-*.whl")
    assert shell(f"OMP_NUM_THREADS=1 python -c {shlex.quote(ALONE)} plugins/*").split() == PLUGINS


def test_the_plugin_tutorial_runs_as_printed(shell, dist, tmp_path):
    shell(f"pip install --no-index --find-links {dist} dazoo-plugin-demo")
    assert "checks passed" in follow("docs/plugins.md", shell, tmp_path)
    assert finished(tmp_path / "runs/pseudo") == {"source-only", "pseudo"}
    assert (tmp_path / "runs/python/result.json").exists()


def test_every_kind_of_new_plugin_installs_and_passes_its_own_test(shell, dist):
    shell(f"pip install {dist}/dazoo-*.whl")
    for kind in ("method", "backbone", "dataset", "metric"):
        shell(f"dazoo plugin new my-{kind} --kind {kind}")
    printed = shell("pip install --no-deps ./dazoo-plugin-my-*; python -m pytest -q dazoo-plugin-my-*/tests")
    assert re.search(r"\n16 passed", printed)


def test_the_readme_and_the_first_page_run_as_printed(shell, dist, tmp_path):
    shell(f'pip install --no-index --find-links {dist} "dazoo[all]"')
    assert len(json.loads(shell("dazoo list plugins --json"))) == len(PLUGINS) + len(BUNDLED) + 1
    data = write_folders(toy_dataset(images=6), tmp_path / "PACS")
    for old, new in {"red": "photo", "green": "cartoon", "blue": "sketch"}.items():
        (data / old).rename(data / new)
    shutil.copytree(data / "photo", tmp_path / "labelled")
    shutil.copytree(data / "sketch/bars", tmp_path / "unlabelled")
    follow("README.md", shell, tmp_path)
    assert (tmp_path / "runs/mine/predictions.csv").exists()
    follow("docs/index.md", shell, tmp_path)
    assert finished(tmp_path / "runs/grid") >= {"source-only", "dann", "mcc"}
