"""Loading a backbone's weights from a local file: a state dict, or a training checkpoint that holds one."""

import argparse
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from dazoo_core.errors import DazooError, listing

# Where a checkpoint holds two copies of a network, the one that its authors evaluate: MoCo's, DINO's and ALBEF's.
_EVALUATED = frozenset({"encoder_q", "teacher", "visual_encoder"})
_POSITIONS = "pos_embed"
# Training scripts save their options, and rates that are NumPy scalars. NumPy 1 kept `scalar` under another name.
_NUMPY_SCALAR = np.float64(0).__reduce__()[0]
_PLAIN_VALUES: list[Any] = [
    argparse.Namespace,
    _NUMPY_SCALAR,
    (_NUMPY_SCALAR, "numpy.core.multiarray.scalar"),
    np.dtype,
    *{type(np.dtype(code)) for code in "?" + np.typecodes["AllInteger"] + np.typecodes["Float"]},
]


def read_weights(file: str) -> dict[str, Tensor]:
    """The tensors of a safetensors, PyTorch or `.npz` file, with nested keys joined by dots. No code in it is run."""
    path = Path(file).expanduser()
    if not path.is_file():
        raise DazooError(f"There is no file {path}. Check the path.")
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        if path.suffix.lower() == ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                return {key: torch.from_numpy(array) for key, array in arrays.items()}
        with torch.serialization.safe_globals(_PLAIN_VALUES):
            return dict(_tensors(torch.load(path, map_location="cpu", weights_only=True)))
    except Exception as error:
        raise DazooError(
            f"{path} is cut off, or is not a file of plain tensors ({type(error).__name__}). "
            "Download it again, or save the state dict alone."
        ) from error


def load_weights(network: nn.Module, file: str, name: str) -> dict[str, Tensor]:
    """Fill every weight of a network from a file, or fail.

    Args:
        network: It is changed in place.
        file: A state dict or a training checkpoint. `FILE#PREFIX` chooses among several networks in it.
        name: What error messages call the network.

    Returns:
        The file's other tensors, such as a classifier's.

    Example:
        >>> classifier = load_weights(network, "moco_v2.pth", "resnet50")
    """
    path, prefix = file, None
    if "#" in file and not Path(file).expanduser().exists():
        path, _, prefix = file.rpartition("#")
    stored, wanted = read_weights(path), network.state_dict()
    needed = [key for key in wanted if not key.endswith("num_batches_tracked")]
    start = _find_network(stored, needed, path, prefix)
    found = {key.removeprefix(start): tensor for key, tensor in stored.items() if key.startswith(start)}
    if _POSITIONS in found and _POSITIONS in wanted:
        found[_POSITIONS] = _resized_positions(found[_POSITIONS], wanted[_POSITIONS], network)
    remedy = "Name the architecture that the file was saved from."
    if misfits := [key for key in needed if key not in found or found[key].shape != wanted[key].shape]:
        raise DazooError(
            f"{path} does not fit {name}: {len(misfits)} of {len(needed)} tensors are missing or have "
            f"another shape ({listing(misfits, 3)}). {remedy}"
        )
    if further := _further_layers(network, found, wanted):
        raise DazooError(
            f"{path} does not fit {name}, which lacks some of its layers ({listing(further, 3)}). {remedy}"
        )
    network.load_state_dict({key: found[key] for key in wanted if key in found}, strict=False)
    return {key: tensor for key, tensor in found.items() if key not in wanted}


def _tensors(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        yield ".".join(path), value
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _tensors(inner, (*path, str(key)))


def _find_network(stored: Mapping[str, Tensor], needed: list[str], file: str, prefix: str | None) -> str:
    """The start of the keys under which most of the network's lie."""
    names, counts = set(needed), {"": 0}
    for key in stored:
        for start in ("", *(key[: at + 1] for at, letter in enumerate(key) if letter == ".")):
            if key.removeprefix(start) in names:
                counts[start] = counts.get(start, 0) + 1
    most = max(counts.values())
    best = [start for start, count in counts.items() if count == most]
    if prefix is not None:
        chosen = [start for start in best if f".{prefix.strip('.')}." in f".{start}"]
    else:
        chosen = [start for start in best if _EVALUATED & set(start.split("."))] or best
    if most < len(needed):
        return (chosen or best)[0]
    if len(chosen) != 1:
        raise DazooError(
            f"{file} has weights for this network under {listing(repr(start[:-1]) for start in best)}. "
            f"Choose as in {file}#{best[0][:-1]}".removesuffix("#")
        )
    return chosen[0]


def _resized_positions(stored: Tensor, wanted: Tensor, network: nn.Module) -> Tensor:
    """A vision transformer's position embedding, for another image size."""
    tokens = 0 if getattr(network, "no_embed_class", False) else getattr(network, "num_prefix_tokens", 0)
    if stored.ndim != 3 or wanted.ndim != 3 or stored.shape[2] != wanted.shape[2]:
        return stored
    old, new = (math.isqrt(max(tensor.shape[1] - tokens, 0)) for tensor in (stored, wanted))
    if (old**2 + tokens, new**2 + tokens) != (stored.shape[1], wanted.shape[1]):
        return stored
    from timm.layers.pos_embed import resample_abs_pos_embed  # here, since importing timm takes seconds

    return resample_abs_pos_embed(stored, [new, new], [old, old], tokens)


def _further_layers(network: nn.Module, found: Mapping[str, Tensor], wanted: Mapping[str, Tensor]) -> list[str]:
    """A deeper network has every tensor of a shallower one, and more of them in the same stacks of blocks."""
    stacks = tuple(
        f"{name}."
        for name, module in network.named_modules()
        if name and isinstance(module, nn.Sequential | nn.ModuleList) and any(True for _ in module.parameters())
        if all(child.isdecimal() for child, _ in module.named_children())
    )
    buffers = {name.rpartition(".")[2] for name, _ in network.named_buffers()}
    removed = {name for name, module in network.named_modules() if isinstance(module, nn.Identity)}  # such as a head
    further = (key.rpartition(".") for key in found if key not in wanted and key.startswith(stacks))
    return [f"{layer}.{name}" for layer, _, name in further if layer not in removed and name not in buffers]
