"""Loading a backbone's weights from a local file."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from dazoo_core.errors import DazooError, listing


def read_weights(file: str) -> Mapping[str, Tensor]:
    """The tensors of a safetensors or PyTorch file. No code in it is run."""
    path = Path(file).expanduser()
    if not path.is_file():
        raise DazooError(f"There is no weights file {path}. Check the path.")
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise DazooError(
            f"{path} is not a file of plain tensors ({type(error).__name__}). Save the state dict alone."
        ) from error


def load_weights(network: nn.Module, file: str, name: str) -> None:
    """Fill every weight of the network from a file, or fail. Extra tensors, such as a head, are ignored."""
    found, wanted = read_weights(file), network.state_dict()
    misfits = [
        key
        for key, tensor in wanted.items()
        if not key.endswith("num_batches_tracked") and getattr(found.get(key), "shape", None) != tensor.shape
    ]
    if misfits:
        raise DazooError(
            f"{file} does not fit {name}: {len(misfits)} of {len(wanted)} tensors are missing or have "
            f"another shape ({listing(misfits, 3)}). Name the architecture that the file was saved from."
        )
    network.load_state_dict({key: found[key] for key in wanted if key in found}, strict=False)
