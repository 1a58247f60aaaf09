"""Saving a model. The `predict` plugin loads it."""

import dataclasses
import os
from pathlib import Path
from typing import Any

from torch import Tensor

from dazoo_core.data.preprocessing import Preprocessing
from dazoo_core.data.tasks import UNKNOWN
from dazoo_core.interfaces.method import Method
from dazoo_core.nn.state import State, prefixed, save_tensors
from dazoo_core.records.run_folder import RunFolder, tensor_facts
from dazoo_core.run.backbones import SplitBackbone
from dazoo_core.run.methods import MethodChoice
from dazoo_core.training.evaluation import decide

MODEL_FORMAT = 1


def answers(probabilities: Tensor, classes: Any, threshold: float | None) -> list[tuple[str, float]]:
    """Each row's class name, or `unknown`, and the confidence in it."""
    names = [*classes, UNKNOWN]
    numbers, confidence = decide(probabilities, len(classes), threshold)
    return [(names[number], round(sure, 6)) for number, sure in zip(numbers.tolist(), confidence.tolist(), strict=True)]


def save_model(
    folder: Path,
    method: Method,
    choice: MethodChoice,
    backbone: SplitBackbone,
    preprocessing: Preprocessing,
    threshold: float | None,
    summary: State,
    shared: Path | None = None,
) -> None:
    """Write the model. Its frozen trunk may go to a `shared` file, once for all runs that have that trunk."""
    tensors = prefixed("method", method.state_dict()) | prefixed("summary", summary)
    facts: dict[str, Any] = {
        "format": MODEL_FORMAT,
        "classes": list(method.task.classes),
        "preprocessing": dataclasses.asdict(preprocessing) | {"mean": backbone.mean, "std": backbone.std},
        "threshold": threshold,
        "task": dataclasses.asdict(method.task),
        "backbone": {
            "name": backbone.name,
            "rebuildable": backbone.rebuildable,
            "pretrained": backbone.encoder.pretrained,
            "architecture": backbone.architecture,
        },
        "method": {
            "name": choice.name,
            "distribution": Path(choice.distribution).name,  # a single-file plugin's is its path
            "options": choice.config.model_dump(mode="json"),
        },
    }
    if backbone.trunk and shared:
        if tensor_facts(shared) is None:
            save_tensors(shared, prefixed("trunk", backbone.trunk.state_dict()), {"format": MODEL_FORMAT})
        facts["trunk_file"] = Path(os.path.relpath(shared, folder)).as_posix()
    elif backbone.trunk:
        tensors |= prefixed("trunk", backbone.trunk.state_dict())
    save_tensors(RunFolder(folder).model, tensors, facts)
