"""A saved model's features and probabilities, by the path and the cache that runs use."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from dazoo_plugin_readers.given import as_domain
from numpy.typing import NDArray
from torch import Tensor, nn

from dazoo_core import Domain, Method, Outputs
from dazoo_core.data import Images, Pipeline, Samples
from dazoo_core.run import Workspace, choose_device
from dazoo_core.training import choose_precision, decide, place, sweep, tuned_for
from dazoo_plugin_predict.model import Model, load
from dazoo_plugin_predict.steps import former_ranges


def run_features(
    run: str | Path | Model, domain: Any, device: str = "auto", workspace: Workspace | None = None
) -> NDArray[Any]:
    """The `(images, width)` features that a saved run's head reads, for whatever `as_domain` takes, in its order."""
    domain = domain if isinstance(domain, Domain) else as_domain(domain, labelled=False)
    workspace = workspace or Workspace()
    model = run if isinstance(run, Model) else workspace.remembered("start", Path(run), lambda: load(run))
    samples = Samples.unlabelled([domain], [workspace.keys(domain)])
    return model_outputs(model, samples, device).features.numpy()[np.argsort(samples.rows)]


def model_outputs(
    model: Model, samples: Samples, device: str = "auto", keep_features: bool = True, precision: str | None = None
) -> Outputs:
    """A model's outputs on some samples, by the path and the cache that runs use, and by default as precisely."""
    where, method, steps = choose_device(device), copy.deepcopy(model.method).eval(), model.preprocessing
    if not model.knows_ranges:
        steps = replace(steps, ranges=former_ranges())
    name = precision or steps.precision
    if (trunk := model.backbone.trunk) is None and name == "auto" and not precision:
        name = "fp32"  # as its run evaluated it
    arithmetic = choose_precision(name, where)
    place(method, where, arithmetic.dtype)
    pipeline = Pipeline(steps, trunk or _Embedding(method), where, arithmetic, once=True)

    def features_and_probabilities(inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = method.embed(inputs) if trunk else inputs
        return features if keep_features else features[:, :0], method.classify(features).softmax(dim=1)

    with tuned_for(where):
        images = Images(pipeline, pipeline.table(samples), np.arange(len(samples)))
        features, probabilities = sweep(method, images, features_and_probabilities)
    predictions, _ = decide(probabilities, len(model.classes), model.threshold)
    return Outputs(probabilities, predictions, features, model.classes)


class _Embedding(nn.Module):
    """Once it is saved, a backbone that was tuned whole is a frozen trunk too."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.method = method

    def forward(self, images: Tensor) -> Tensor:
        return self.method.embed(images)
