"""Writing a safetensors file one tensor at a time.

The library's writers want every tensor contiguous and on the CPU at once, which for a large backbone and its
optimizer means several more copies in memory.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from dazoo_core.files import whole_file

_ALIGNMENT = 8


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    """Write tensors of any device and layout, whole or not at all. Each metadata value is stored as JSON."""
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
