"""Builds an sdist, and from it a wheel, of the core and of every plugin: `build_packages.py FOLDER`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]


def build(project: Path, out: str) -> None:
    """Build one distribution with the backend that is already installed."""
    command = [sys.executable, "-m", "build", "--no-isolation", "--skip-dependency-check", "--outdir", out, project]
    built = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if built.returncode:
        sys.exit(f"{built.stdout}{built.stderr}Cannot build {project}.")
    print(built.stdout.splitlines()[-1])


def main(out: str) -> None:
    projects = [ROOT, *sorted(path.parent for path in ROOT.glob("plugins/*/pyproject.toml"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda project: build(project, out), projects))


if __name__ == "__main__":
    main(*sys.argv[1:])
