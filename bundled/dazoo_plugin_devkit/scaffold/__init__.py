"""`dazoo plugin new`: a working package to start from."""

import re
from importlib import metadata, resources
from pathlib import Path
from string import Template

from dazoo_core import DazooError
from dazoo_core.errors import unknown_name
from dazoo_core.files import write_text
from dazoo_core.plugins.registry import API_VERSION, registry

KINDS = ("method", "backbone", "dataset", "metric")

_SPEC_FIELDS = {
    "method": 'summary="Confident predictions on the target", paper=""',
    "backbone": 'summary="A small convolutional network"',
    "dataset": 'summary="A folder of domains"',
    "metric": 'summary="The recall of the worst class", settings=("closed-set",)',
}
_USES = {
    "method": "dazoo bench DATA --methods source-only,$name --tune head --out runs/$name",
    "backbone": "dazoo bench DATA --methods source-only --backbones $name --out runs/$name",
    "dataset": "dazoo bench $name:FOLDER --methods source-only --tune head --out runs/$name",
    "metric": "dazoo bench DATA --methods source-only --tune head --out runs/$name",
}


def new_plugin(name: str, kind: str = "method", parent: str | Path = ".") -> Path:
    """Write `parent/dazoo-plugin-NAME` and return that folder."""
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    name = name.lower().replace("_", "-").removeprefix("dazoo-plugin-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or name == "all":
        raise DazooError(f"{name!r} cannot name a plugin. Use letters, digits and hyphens, as in my-method.")
    folder = Path(parent) / f"dazoo-plugin-{name}"
    if folder.exists():
        raise DazooError(f"{folder} already exists. Choose another name, or move that folder.")
    if name in registry().names(f"{kind}s"):
        raise DazooError(f"The {kind} {name!r} is already installed. Choose another name.")
    package = folder.name.replace("-", "_")
    title = name.title().replace("-", "") + kind.title()
    values = {
        "name": name,
        "kind": kind,
        "Kind": kind.title(),
        "package": package,
        "Class": title,
        "target": {"backbone": "build", "dataset": "load"}.get(kind, title),
        "fields": _SPEC_FIELDS[kind].replace(", ", ",\n            "),
        "use": Template(_USES[kind]).substitute(name=name),
        "api": API_VERSION,
        "version": ".".join(metadata.version("dazoo").split(".")[:2]),
    }
    files = {
        "pyproject.toml": "pyproject",
        "README.md": "readme",
        f"{package}/__init__.py": "init",
        f"{package}/{kind}.py": kind,
        f"tests/test_{name.replace('-', '_')}.py": "test",
    }
    for path, template in files.items():
        text = resources.files(__name__).joinpath("templates", f"{template}.txt").read_text("utf-8")
        write_text(folder / path, Template(text).substitute(values))
    write_text(folder / package / "py.typed", "")
    return folder
