"""The saved model: its file format, and loading it for prediction."""

import dataclasses
import os
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dazoo_core.data.preprocessing import Preprocessing
from dazoo_core.data.tasks import UNKNOWN
from dazoo_core.errors import DazooError
from dazoo_core.interfaces.method import Method, Task
from dazoo_core.nn.state import State, load_state, load_tensors, prefixed, save_tensors, under
from dazoo_core.plugins.registry import registry
from dazoo_core.records.run_folder import RunFolder, tensor_facts
from dazoo_core.run.backbones import SplitBackbone, split_backbone
from dazoo_core.run.methods import MethodChoice, method_class
from dazoo_core.training.devices import seeded
from dazoo_core.training.evaluation import decide

FORMAT = 1


class Prediction(NamedTuple):
    """One row of a predictions file."""

    path: str
    domain: str
    prediction: str
    confidence: float


class Model(nn.Module):
    """A trained model: `(n, 3, size, size)` images in [0, 1] to `(n, outputs)` probabilities.

    Images are brought to `side` as `preprocessing` says, and cropped to `size` about the centre.
    """

    def __init__(self, backbone: SplitBackbone, method: Method, facts: dict[str, Any]) -> None:
        super().__init__()
        self.trunk, self.method = backbone.trunk or nn.Identity(), method
        self.backbone, self.facts = backbone, facts
        self.method_name: str = facts["method"]["name"]
        self.mean, self.std = (tuple(facts["preprocessing"][name]) for name in ("mean", "std"))
        self.classes: list[str] = facts["classes"]
        self.preprocessing = Preprocessing.from_json(facts["preprocessing"])
        self.side, self.size = self.preprocessing.resize, self.preprocessing.crop
        self.threshold: float | None = facts["threshold"]
        self.summary: State = {}
        """Statistics of the images that it was fitted to, by which `predict` notices drift."""

    def forward(self, images: Tensor) -> Tensor:
        return self.method(self.trunk(images)).softmax(dim=1)

    def answers(self, probabilities: Tensor) -> list[tuple[str, float]]:
        """Each row's class name, or `unknown`, and the confidence in it."""
        return answers(probabilities, self.classes, self.threshold)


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
        "format": FORMAT,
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
            save_tensors(shared, prefixed("trunk", backbone.trunk.state_dict()), {"format": FORMAT})
        facts["trunk_file"] = Path(os.path.relpath(shared, folder)).as_posix()
    elif backbone.trunk:
        tensors |= prefixed("trunk", backbone.trunk.state_dict())
    save_tensors(RunFolder(folder).model, tensors, facts)


def load(run: str | Path, *, method: type[Method] | None = None, backbone: Any = None) -> Model:
    """Load a trained model, in evaluation mode on the CPU. It needs no network, cache or data.

    Args:
        run: The folder of a finished run, or its model file.
        method: The method's class, if the run was given one from Python.
        backbone: The network, if the run was given one from Python.

    Example:
        >>> model = load("runs/first")
        >>> model.answers(model(torch.rand(1, 3, model.size, model.size)))
    """
    path = Path(run).expanduser()
    path = RunFolder(path).model if path.is_dir() else path
    if not path.is_file():
        raise DazooError(f"There is no model at {path}. Give the folder of a finished run.")
    tensors, facts = load_tensors(path)
    if "method" not in facts:
        raise DazooError(f"{path} is not a model that dazoo saved. Give the folder of a finished run.")
    if facts["format"] > FORMAT:
        raise DazooError(f"{path} has format {facts['format']}, which is newer than this dazoo. Upgrade dazoo.")
    if "trunk_file" in facts:
        if not (shared := path.parent / facts["trunk_file"]).is_file():
            raise DazooError(f"{path} is part of a grid and needs its trunk, {shared}. Copy the whole grid.")
        tensors |= load_tensors(shared)[0]
    if backbone is None and not facts["backbone"]["rebuildable"]:
        raise DazooError(f"{path} has a network of your own. Load it with load(run, backbone=that_network).")
    task = Task(**facts["task"] | {"size": Preprocessing.from_json(facts["preprocessing"]).crop})
    name, architecture = facts["backbone"]["name"], facts["backbone"].get("architecture")
    parts = split_backbone(backbone or name, task.tune, task.size, "random", architecture=architecture)
    parts = dataclasses.replace(parts, **{key: tuple(facts["preprocessing"][key]) for key in ("mean", "std")})
    parts.encoder.pretrained = facts["backbone"]["pretrained"]
    cls = method or _saved_method_class(facts["method"], path)
    with seeded(0):
        model = Model(parts, cls(parts.encoder, task, cls.config_class()(**facts["method"]["options"])), facts)
    model.summary = under("summary", tensors)
    try:
        load_state(model.trunk, under("trunk", tensors))
        load_state(model.method, under("method", tensors))
    except RuntimeError as error:
        raise DazooError(f"{path} does not fit the installed code of its method or backbone. {error}") from error
    return model.to(torch.float32).eval()


def _saved_method_class(saved: dict[str, Any], path: Path) -> type[Method]:
    if saved["name"] not in registry().names("methods"):
        remedy = (
            f"Install {saved['distribution']}." if saved["distribution"] else "Pass its class as load(run, method=...)."
        )
        raise DazooError(f"{path} was trained with the method {saved['name']!r}, which is not installed. {remedy}")
    return method_class(saved["name"])[0]
