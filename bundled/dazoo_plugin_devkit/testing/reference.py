"""Comparing a loss and its gradient with recorded values."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor


def reference_case(test_file: str, name: str) -> dict[str, Any]:
    """A case of the `reference.json` beside a test file: `params`, `inputs` (as tensors) and `expected`."""
    case = json.loads(Path(test_file).with_name("reference.json").read_bytes())[name]
    tensors = {key: torch.tensor(value) for key, value in case["inputs"].items()}
    inputs = {
        key: torch.tensor(case["inputs"][key], dtype=torch.float64, requires_grad=True)
        if tensor.is_floating_point()
        else tensor
        for key, tensor in tensors.items()
    }
    return {**case, "inputs": inputs}


def assert_matches_reference(
    case: dict[str, Any], loss: Callable[..., Tensor], value: str = "loss", atol: float = 1e-10
) -> None:
    """Call `loss` with the case's inputs by name, and check its value and every recorded gradient."""
    inputs, expected = case["inputs"], case["expected"]

    def check(actual: Tensor, recorded: Any) -> None:
        torch.testing.assert_close(actual, torch.tensor(recorded, dtype=torch.float64), rtol=1e-8, atol=atol)

    result = loss(**inputs)
    check(result, expected[value])
    names = list(expected["grad"])
    gradients = torch.autograd.grad(result, [inputs[name] for name in names], materialize_grads=True)
    for name, gradient in zip(names, gradients, strict=True):
        check(gradient, expected["grad"][name])
