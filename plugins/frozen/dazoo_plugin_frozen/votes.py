"""Other models' answers for a target, in a file, to be mixed with a method's own."""

from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from dazoo_core import DazooError
from dazoo_core.files import digest
from dazoo_core.nn import load_tensors, save_tensors


class Votes(NamedTuple):
    """`(n, voters)` class numbers and weights, in the order of `ctx.sweep`. A row's weights add up to at most 1."""

    answers: Tensor
    weights: Tensor

    def save(self, folder: Path) -> Path:
        """Write a file that is named by its content, so that a run's config says which votes it had."""
        path = folder / f"votes-{digest(*(part.numpy().tobytes() for part in self))[:12]}.safetensors"
        save_tensors(path, {name: part.contiguous() for name, part in self._asdict().items()}, {})
        return path

    @classmethod
    def load(cls, path: str, images: int, outputs: int) -> "Votes":
        """Read a file, and check that it is for this target."""
        if not Path(path).is_file():
            raise DazooError(f"There is no file of votes {path}. Check the path, or drop the option.")
        tensors = load_tensors(Path(path))[0]
        if set(tensors) != set(cls._fields) or len(tensors["answers"]) != images or tensors["answers"].max() >= outputs:
            raise DazooError(f"{path} holds no votes for these {images:,} images and their classes. Drop the option.")
        return cls(**tensors)

    def mixed(self, probabilities: Tensor, rows: Tensor, barred: Tensor | None) -> Tensor:
        """The votes on some rows, with those rows' own probabilities for whatever weight is left or barred."""
        weights = self.weights[rows].to(probabilities.dtype)
        if barred is not None:
            weights = weights * ~barred.gather(1, self.answers[rows])
        return (probabilities * (1 - weights.sum(1, keepdim=True))).scatter_add(1, self.answers[rows], weights)
