"""Training curves, and the check that every loss is finite."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from dazoo_core.errors import DazooError
from dazoo_core.files import write_text
from dazoo_core.records import RunFolder
from dazoo_core.training.distributed import from_every_process


class Curves:
    """Keeps losses on their device between points, so that a step never waits to read one."""

    def __init__(self) -> None:
        self.points: list[dict[str, Any]] = []
        self._pending: dict[str, list[tuple[int, Tensor]]] = defaultdict(list)

    def add(self, step: int, losses: Mapping[str, Tensor]) -> None:
        """Note an update's losses."""
        for name, loss in losses.items():
            self._pending[name].append((step, loss.detach()))

    def flush(self, step: int, stage: str, rates: Mapping[str, float]) -> None:
        """Add a point with each loss's mean since the last. Fails on one that is not finite."""
        if not self._pending:
            return
        means, faults = {}, []
        for name, noted in self._pending.items():
            values = torch.stack([loss for _, loss in noted]).flatten().tolist()
            means[name] = sum(values) / len(values)
            faults += [(at, name) for (at, _), value in zip(noted, values, strict=True) if not math.isfinite(value)]
        self._pending.clear()
        if faults := [fault for share in from_every_process(faults) for fault in share]:
            at, name = min(faults)
            raise DazooError(
                f"The loss {name!r} became NaN or infinite at step {at}. "
                "Lower the learning rate (--set method.lr=...) or add --clip 1."
            )
        self.points.append({"step": step, "stage": stage, "losses": means, "rates": rates})

    def write(self, folders: Sequence[Path]) -> None:
        """Write the points so far as JSON lines."""
        for folder in folders:
            write_text(RunFolder(folder).curves, "".join(json.dumps(point) + "\n" for point in self.points))
