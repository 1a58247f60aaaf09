"""The checks of a plugin's declaration, and of backbones, data sets and metrics."""

import math
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from dazoo_plugin_predict.model import load

from dazoo_core import DazooError, Outputs, train
from dazoo_core.plugins.registry import KINDS, registry
from dazoo_core.run import build_backbone
from dazoo_core.settings import OPEN_SETTINGS
from dazoo_plugin_devkit.testing.trial import TUNE_MODES, toy_run

_HEAVY_IMPORTS = """
import importlib, sys
module = importlib.import_module(sys.argv[1])
for name, hook in list(vars(module).items()):
    if name.startswith("dazoo_") and callable(hook):
        hook()
print(*(name for name in ("torch", "timm") if name in sys.modules))
"""


def listing(subject: Any, folder: Path) -> str | None:
    owners = {plugin.name for kind in KINDS for spec, plugin in registry().offers(kind) if spec.name == subject}
    for point in metadata.entry_points(group="dazoo"):
        if point.name in owners:
            command = [sys.executable, "-c", _HEAVY_IMPORTS, point.module]
            if heavy := subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip():
                return (
                    f"Importing {point.module} imports {' and '.join(heavy.split())}, which slows every dazoo command. "
                    'Import only specs and hookimpl there, and name your code as text: "package.module:Class".'
                )
    return None


def backbone_trains(name: str, folder: Path) -> str | None:
    backbone = build_backbone(name, weights="random")
    for tune in TUNE_MODES:
        if tune != 1 or backbone.stages():
            options = {"backbone": name, "weights": "random", "size": None, "tune": tune, "steps": 2, "batch": 4}
            train(toy_run("source-only", folder / str(tune), **options))
            load(folder / str(tune))
    return None


def missing_data(name: str, folder: Path) -> str | None:
    read = registry().find("datasets", name)[0].load()
    try:
        dataset = read(folder / "absent")
    except DazooError:
        return None
    except OSError:
        dataset = None
    if dataset and dataset.domains and all(len(domain) for domain in dataset.domains):
        return None  # it needs no folder
    return "Given a folder without the data, it must raise DazooError with the expected layout and the data's home."


def metric_scores(name: str, folder: Path) -> str | None:
    spec = registry().find("metrics", name)[0]
    if not spec.settings:
        spec.load()()  # only a data set asks for it, and brings the columns that it reads
        return None
    random, classes = torch.Generator().manual_seed(0), ("a", "b", "c")
    labels = torch.arange(60) % (4 if set(spec.settings) <= set(OPEN_SETTINGS) else 3)
    features = torch.eye(8)[labels] * 3 + torch.randn(60, 8, generator=random)
    probabilities = features[:, :3].softmax(dim=1)
    seen = probabilities, probabilities.argmax(dim=1), features, classes
    outputs = Outputs(*seen, labels if spec.needs_labels else None, validation=Outputs(*seen, labels % 3))
    first, second = (float(spec.load()()(outputs)) for _ in range(2))
    if not math.isfinite(first) or first != second:
        return (
            f"On the same ordinary outputs it gave {first} and {second}. Return a finite number, and seed any sampling."
        )
    return None
