"""Clean environments outside the checkout, which borrow this one's libraries but nothing of dazoo."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """Every sdist, and the wheel built from it."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, ROOT / "scripts/build_packages.py", folder], check=True, capture_output=True)
    return folder


@pytest.fixture
def shell(tmp_path):
    """Runs a script in `tmp_path` in a new environment in which pip has no index. Returns what it printed."""
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    libraries = Path(sysconfig.get_path("purelib", vars={"base": home}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "dazoo" not in entry.name and entry.name != "__pycache__":
            (libraries / entry.name).symlink_to(entry)
    (pip := home / "bin/pip").write_text('#!/bin/sh\nexec python -m pip "$@"\n')
    pip.chmod(0o755)
    # pip reads PIP_NO_BUILD_ISOLATION the wrong way round: 0 turns isolation off.
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    environment = os.environ | offline | {"PATH": f"{home / 'bin'}{os.pathsep}{os.defpath}", "PYTHONPATH": ""}

    def run(script, succeeds=True):
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout if succeeds else done.stderr

    return run
