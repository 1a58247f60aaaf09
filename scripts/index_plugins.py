"""Writes the directory of first-party names and the `all` extra from the installed plugins. Run it after adding one."""

import json
import re
import shutil
import tomllib
from pathlib import Path

from dazoo_core.plugins.registry import KINDS, registry

ROOT = Path(__file__).parents[1]
HEADER = """\
# What each first-party plugin offers, so that asking for a missing name can say what to install.
# This is only a directory: the core treats these plugins like any other. scripts/index_plugins.py writes it.
"""


def main() -> None:
    folders = sorted(path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml"))
    installed = {plugin.distribution: plugin for plugin in registry().plugins}
    lines = [
        f"{folder}.{kind} = {json.dumps([spec.name for spec in specs])}\n"
        for folder in folders
        for kind in KINDS
        if (specs := installed[f"dazoo-plugin-{folder}"].offers[kind])
    ]
    lines += [f"{folder}.requires = {json.dumps(others)}\n" for folder in folders if (others := _required(folder))]
    (ROOT / "bundled/dazoo_plugin_info/first_party.toml").write_text(f"{HEADER}\n{''.join(lines)}", "utf-8")

    extra = "".join(f'    "dazoo-plugin-{folder}",\n' for folder in folders)
    project = ROOT / "pyproject.toml"
    project.write_text(re.sub(r"(?ms)^all = \[.*?\]$", f"all = [\n{extra}]", project.read_text("utf-8")), "utf-8")
    for folder in folders:
        shutil.copy(ROOT / "LICENSE", ROOT / "plugins" / folder)  # an sdist cannot hold a link to it


def _required(folder: str) -> list[str]:
    """The other first-party plugins that one depends on, directly or not."""
    project = tomllib.loads((ROOT / "plugins" / folder / "pyproject.toml").read_text("utf-8"))["project"]
    direct = re.findall(r"dazoo-plugin-(\w+)", " ".join(project["dependencies"]))
    return sorted({name for other in direct for name in (other, *_required(other))})


if __name__ == "__main__":
    main()
