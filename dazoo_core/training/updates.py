"""Applying a method's updates: backward pass, averaging, clipping and the optimizers' steps."""

import functools
import operator
from collections.abc import Mapping
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.optim import Optimizer

from dazoo_core.errors import unknown_name
from dazoo_core.host import without_import_effects
from dazoo_core.interfaces.method import Method
from dazoo_core.interfaces.step import Update
from dazoo_core.nn.parallel import world_size
from dazoo_core.nn.state import State, prefixed, under
from dazoo_core.plugins.extensions import extension


class _JointStep:
    """An update's optimizers as one, so that fp16 unscales each gradient once, and an overflow skips them all."""

    def __init__(self, optimizers: list[Optimizer], weights: list[Tensor], clip: float | None) -> None:
        self._optimizers, self._weights, self._clip = optimizers, weights, clip
        self.param_groups = [{"params": weights}]

    def step(self) -> None:
        if self._clip:
            torch.nn.utils.clip_grad_norm_(self._weights, self._clip)
        for optimizer in self._optimizers:
            optimizer.step()


class Updater:
    """A method's optimizers."""

    def __init__(self, method: Method, device: torch.device, clip: float | None) -> None:
        with without_import_effects():  # the first optimizer imports torch's compiler
            self._optimizers = dict(method.optimizers())
        self._all = tuple(self._optimizers)
        self._trainable = sum(weight.requires_grad for weight in method.parameters())
        groups = (group for optimizer in self._optimizers.values() for group in optimizer.param_groups)
        self._groups = [(group, group["lr"]) for group in groups]
        self._clip = clip
        half = method.backbone.training_dtype == torch.float16
        self._scaler = torch.amp.GradScaler(device.type) if half else None
        self._moved: dict[tuple[str, ...], tuple[list[Optimizer], list[Tensor]]] = {}
        for name in self._optimizers:
            self.reset(name)

    def scale_rates(self, factor: float) -> None:
        """Set every learning rate to its first value times the factor."""
        for group, first in self._groups:
            group["lr"] = first * factor

    def rates(self) -> dict[str, float]:
        """The learning rates now, as `OPTIMIZER.GROUP`."""
        return {
            f"{name}.{number}": float(group["lr"])
            for name, optimizer in self._optimizers.items()
            for number, group in enumerate(optimizer.param_groups)
            if group["params"]
        }

    def apply(self, update: Update | Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        """Minimise the sum of the update's losses by one step. Returns those losses."""
        losses, names = (update.losses, update.optimizers) if isinstance(update, Update) else (update, None)
        optimizers, weights = self._parts(self._all if names is None else tuple(names))
        if not (weights := [weight for weight in weights if weight.requires_grad]):
            return losses
        total = functools.reduce(operator.add, losses.values())
        scaler = self._scaler
        with extension("averaged_gradients")(weights) if world_size() > 1 else nullcontext():
            only = None if names is None and len(weights) == self._trainable else weights
            (scaler.scale(total) if scaler else total).backward(inputs=only)
        joint = _JointStep(optimizers, weights, self._clip)
        if scaler is None:
            joint.step()
        elif any(weight.grad is not None for weight in weights):
            scaler.step(joint)  # type: ignore[arg-type]
            scaler.update()
        for weight in weights:
            weight.grad = None
        return losses

    def reset(self, name: str) -> None:
        """Forget an optimizer's state."""
        (optimizer,), weights = self._parts((name,))
        optimizer.state.clear()
        if isinstance(optimizer, torch.optim.SGD) and optimizer.defaults["momentum"]:
            # Fused SGD fails if some weights have momentum and others, unused so far, have none.
            optimizer.state.update({weight: {"momentum_buffer": torch.zeros_like(weight)} for weight in weights})

    def state(self) -> State:
        """The optimizers' and the loss scale's state, as flat tensors."""
        state = {
            f"{name}.{number}.{key}": torch.as_tensor(value)
            for name, optimizer in self._optimizers.items()
            for number, slots in optimizer.state_dict()["state"].items()
            for key, value in slots.items()
            if value is not None
        }
        scaling = self._scaler.state_dict() if self._scaler else {}
        return prefixed("optimizer", state) | prefixed("scaler", {k: torch.tensor(v) for k, v in scaling.items()})

    def load(self, state: State) -> None:
        """Take up what `state` returned."""
        for name, optimizer in self._optimizers.items():
            weights = _weights(optimizer)
            for key, value in under(f"optimizer.{name}", state).items():
                number, _, slot = key.partition(".")
                weight = weights[int(number)]
                # Fused kernels read state in the weight's own memory layout, and count steps on its device.
                if value.shape == weight.shape and slot != "step":
                    value = torch.empty_like(weight).copy_(value)
                elif optimizer.defaults.get("fused"):
                    value = value.to(weight.device)
                optimizer.state[weight][slot] = value.clone()
        if self._scaler and (scaling := under("scaler", state)):
            self._scaler.load_state_dict({key: value.item() for key, value in scaling.items()})

    def _parts(self, names: tuple[str, ...]) -> tuple[list[Optimizer], list[Tensor]]:
        if names not in self._moved:
            for name in names:
                if name not in self._optimizers:
                    raise unknown_name("optimizer", name, self._optimizers)
            optimizers = [self._optimizers[name] for name in names]
            weights = (weight for optimizer in optimizers for weight in _weights(optimizer))
            self._moved[names] = (optimizers, list(dict.fromkeys(weights)))
        return self._moved[names]


def _weights(optimizer: Optimizer) -> list[Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]
