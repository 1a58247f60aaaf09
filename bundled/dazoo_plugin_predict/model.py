"""Loading the model that `dazoo_core.run.save_model` wrote."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dazoo_core import DazooError, Method, Task
from dazoo_core.nn import load_state, load_tensors, under
from dazoo_core.plugins.registry import registry
from dazoo_core.records import RunFolder
from dazoo_core.run import MODEL_FORMAT, SplitBackbone, answers, method_class, split_backbone
from dazoo_core.training import seeded
from dazoo_plugin_predict.steps import saved_steps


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
        self.preprocessing = saved_steps(facts["preprocessing"])
        self.knows_ranges = "ranges" in facts["preprocessing"]
        """False for a model of format 1, which scaled deep images by their type."""
        self.side, self.size = self.preprocessing.resize, self.preprocessing.crop
        self.threshold: float | None = facts["threshold"]
        self.summary: dict[str, Tensor] = {}
        """Statistics of the images that it was fitted to, by which `predict` notices drift."""

    def forward(self, images: Tensor) -> Tensor:
        return self.method(self.trunk(images)).softmax(dim=1)

    def answers(self, probabilities: Tensor) -> list[tuple[str, float]]:
        """Each row's class name, or `unknown`, and the confidence in it."""
        return answers(probabilities, self.classes, self.threshold)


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
    if facts["format"] > MODEL_FORMAT:
        raise DazooError(f"{path} has format {facts['format']}, which is newer than this dazoo. Upgrade dazoo.")
    if "trunk_file" in facts:
        if not (shared := path.parent / facts["trunk_file"]).is_file():
            raise DazooError(f"{path} is part of a grid and needs its trunk, {shared}. Copy the whole grid.")
        tensors |= load_tensors(shared)[0]
    if backbone is None and not facts["backbone"]["rebuildable"]:
        raise DazooError(f"{path} has a network of your own. Load it with load(run, backbone=that_network).")
    task = Task(**facts["task"] | {"size": saved_steps(facts["preprocessing"]).crop})
    name, architecture = facts["backbone"]["name"], facts["backbone"].get("architecture")
    parts = split_backbone(backbone or name, task.tune, task.size, "random", architecture=architecture)
    mean, std = (tuple(facts["preprocessing"][key]) for key in ("mean", "std"))
    parts = dataclasses.replace(parts, mean=mean, std=std)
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
