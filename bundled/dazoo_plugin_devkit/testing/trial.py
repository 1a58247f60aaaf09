"""Short runs on toy data, for the checks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from dazoo_core import DazooError, NotApplicableError, RunConfig
from dazoo_core.nn import load_tensors
from dazoo_core.records import RunFolder
from dazoo_core.run import choose_method, method_class, method_needs
from dazoo_core.settings import OPEN_SETTINGS
from dazoo_plugin_devkit.testing.toy import toy_dataset
from dazoo_plugin_devkit.testing.toy_text import toy_text_backbone

Check = Callable[[Any, Path], str | None]
"""From what is checked and a scratch folder to the problem and its remedy, if there is one."""

TUNE_MODES = ("all", 1, "head")
# A universal method may learn from the source alone what to reject, which is then what lies between the known classes.
# Checks lie between bars and columns.
_KNOWN = {"open-set": "bars,checks,columns", "universal": "bars,columns,ring"}


def toy_run(method: Any, out: Path, **changes: Any) -> RunConfig:
    """A few steps in the method's own setting, from two sources, in the first tune mode that it takes."""
    cls = method_class(method)[0]
    setting = cls.settings[0]
    options: dict[str, Any] = {
        "data": toy_dataset(classes=4 if setting in OPEN_SETTINGS else 3),
        "source": "red,green",
        "target": "blue",
        "setting": setting,
        "known": _KNOWN.get(setting, ()),
        "method": method,
        "backbone": toy_text_backbone() if cls.needs.class_embeddings else "digit-net",
        "size": 16,
        "steps": 6,
        "batch": 12,
        "select": "last",
        "precision": "fp32",
        "device": "cpu",
        "threads": 1,
        "cached_views": 2,
        "out": out,
    }
    if "tune" in changes:
        return RunConfig(**options | changes)
    reasons = []
    for tune in TUNE_MODES:
        options["tune"] = tune
        config = RunConfig(**options | changes)
        try:
            method_needs(choose_method(config), config)
            return config
        except NotApplicableError as error:
            reasons.append(error)
    raise DazooError(f"It applies to no toy task: {reasons[0]}")


def first_difference(one: Path, other: Path, tolerance: float = 0.0) -> str | None:
    """The name of the first tensor in which two runs' models differ."""
    ones, others = (load_tensors(RunFolder(folder).model)[0] for folder in (one, other))
    for key in sorted(ones.keys() | others.keys()):
        if key not in ones or key not in others or ones[key].shape != others[key].shape:
            return key
        # The summary of the images is in single precision even in an fp64 run, so its last digit may differ.
        rounding = 4 * torch.finfo(torch.float32).eps if tolerance and key.startswith("summary.") else 0
        if not torch.allclose(ones[key].double(), others[key].double(), rtol=rounding, atol=tolerance + rounding):
            return key
    return None
