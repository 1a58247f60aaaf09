"""Tensors in and out of modules and safetensors files."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import xxhash
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from dazoo_core.errors import DazooError
from dazoo_core.files import whole_file

State = dict[str, Tensor]

_ALIGNMENT = 8  # bytes, the widest type


class TrainingState(nn.Module):
    """A module whose buffers only training reads, such as a teacher or a memory bank.

    Checkpoints hold them, so that a run resumes exactly. In the saved model they are empty, so that it
    holds nothing of single images. A method whose buffers are all of this kind can inherit from it too.
    """

    def clear(self) -> None:
        """Empty every buffer."""
        for name, buffer in list(self.named_buffers(recurse=False)):
            setattr(self, name, buffer.new_empty(0))


def copy_state(tensors: Mapping[str, Tensor]) -> State:
    """Independent copies on the CPU."""
    return {key: tensor.detach().to("cpu", copy=True) for key, tensor in tensors.items()}


def load_state(module: nn.Module, state: Mapping[str, Tensor], strict: bool = True) -> None:
    """Load weights. Buffers take their saved shape, so a method may fit one whose size the data decides."""
    for key, buffer in list(module.named_buffers()):
        if key in state and state[key].shape != buffer.shape:
            owner, _, name = key.rpartition(".")
            setattr(module.get_submodule(owner), name, buffer.new_empty(state[key].shape))
    module.load_state_dict(state, strict=strict)


def prefixed(prefix: str, state: Mapping[str, Tensor]) -> State:
    """The same tensors under `prefix.key`."""
    return {f"{prefix}.{key}": tensor for key, tensor in state.items()}


def under(prefix: str, state: Mapping[str, Tensor]) -> State:
    """The tensors under `prefix.`, without it."""
    start = f"{prefix}."
    return {key.removeprefix(start): tensor for key, tensor in state.items() if key.startswith(start)}


def state_digest(module: nn.Module) -> str:
    """A hash of a module's weights."""
    state = xxhash.xxh3_128()
    for key, tensor in module.state_dict().items():
        state.update(key.encode())
        state.update(tensor.detach().cpu().reshape(-1).view(torch.uint8).numpy().data)
    return state.hexdigest()


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    """Write a safetensors file, whole or not at all. Each metadata value is stored as JSON.

    It writes one tensor at a time. The library's writers want all of them contiguous and on the CPU at once, which
    for a large backbone and its optimizer means several more copies in memory.
    """
    # The widest types come first, so that every tensor is aligned.
    ordered = sorted(tensors.items(), key=lambda item: (-item[1].element_size(), item[0]))
    header: dict[str, Any] = {"__metadata__": {key: json.dumps(value) for key, value in metadata.items()}}
    end = 0
    for key, tensor in ordered:
        start, end = end, end + tensor.nbytes
        header[key] = {"dtype": _type_name(tensor.dtype), "shape": list(tensor.shape), "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % _ALIGNMENT)
    with whole_file(path) as scratch, scratch.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, tensor in ordered:
            flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
            flat.view(tensor.shape).copy_(tensor.detach())
            file.write(flat.view(torch.uint8).numpy().data)


@cache
def _type_name(dtype: torch.dtype) -> str:
    return safetensors.deserialize(safetensors.torch.save({"": torch.zeros(1, dtype=dtype)}))[0][1]["dtype"]


def load_tensors(path: Path) -> tuple[State, dict[str, Any]]:
    """Read a file that `save_tensors` wrote."""
    try:
        with safe_open(path, "pt") as file:
            metadata = {key: json.loads(text) for key, text in (file.metadata() or {}).items()}
            return {key: file.get_tensor(key) for key in file.keys()}, metadata  # noqa: SIM118
    except (SafetensorError, ValueError) as error:
        raise DazooError(f"{path} is cut off, or is not a file that dazoo wrote ({error}).") from error
