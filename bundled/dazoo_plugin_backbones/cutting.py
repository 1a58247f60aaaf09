"""Cutting a network whose forward code is not ours."""

from collections.abc import Sequence

from torch import Tensor, nn


class _CutReachedError(Exception):
    def __init__(self, activations: Tensor) -> None:
        self.activations = activations


class _Cut(nn.Module):
    def forward(self, activations: Tensor, *_: object, **__: object) -> Tensor:
        raise _CutReachedError(activations)


class _Front(nn.Module):
    """Runs a model's own forward code up to its `_Cut`, so that no family needs that code rewritten."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        try:
            self.model(images)
        except _CutReachedError as reached:
            return reached.activations
        raise RuntimeError("The model never reached its cut.")


def layers_before(model: nn.Module, rest: Sequence[nn.Module]) -> nn.Module:
    """Take the modules `rest` out of a model. What is returned computes the input of the first of them."""
    for name, module in list(model.named_modules()):
        if module in rest:
            owner, _, attribute = name.rpartition(".")
            setattr(model.get_submodule(owner), attribute, _Cut() if module is rest[0] else nn.Identity())
    return _Front(model)
