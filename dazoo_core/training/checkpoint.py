"""Saving a run's whole state, so that it resumes exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from dazoo_core.errors import DazooError
from dazoo_core.interfaces.method import Method
from dazoo_core.nn.state import copy_state, load_state, load_tensors, prefixed, save_tensors, under
from dazoo_core.progress import note
from dazoo_core.training.curves import Curves
from dazoo_core.training.distributed import align_buffers, from_every_process, on_first_process
from dazoo_core.training.selection import Selector
from dazoo_core.training.updates import Updater


@dataclass
class Checkpoint:
    """The stateful parts of a run, and the file they are kept in. Sampling needs no state but the step."""

    path: Path
    fingerprint: str
    method: Method
    updater: Updater
    selectors: Sequence[Selector]
    curves: Curves
    device: torch.device

    def save(self, step: int, seconds: float) -> None:
        """Replace the file with the state after that many steps."""
        align_buffers(self.method)
        on_first_process(lambda: self._write(step, seconds))

    def restore(self) -> tuple[int, float]:
        """Take up the file's state, if there is one. Returns the steps done and the seconds spent."""
        step, seconds = self._read()
        if len(set(from_every_process(step))) > 1:
            raise DazooError(
                f"Not every process can read {self.path}. Put --out on a file system that all machines share, "
                "or copy the folder to each."
            )
        return step, seconds

    def _write(self, step: int, seconds: float) -> None:
        tensors = prefixed("method", self.method.state_dict()) | self.updater.state()
        tensors["random.cpu"] = torch.get_rng_state()
        if self.device.type != "cpu":
            tensors[f"random.{self.device.type}"] = torch.get_device_module(self.device).get_rng_state(self.device)
        for number, selector in enumerate(self.selectors):
            tensors |= prefixed(f"chosen.{number}", selector.weights)
        choices = [{"step": selector.step, "history": selector.history} for selector in self.selectors]
        facts = {"step": step, "seconds": seconds, "choices": choices, "curves": self.curves.points}
        save_tensors(self.path, tensors, {"fingerprint": self.fingerprint, **facts})

    def _read(self) -> tuple[int, float]:
        if not self.path.exists():
            return 0, 0.0
        try:
            tensors, facts = load_tensors(self.path)
        except DazooError as error:
            note(f"{error} Training starts again from step 0.")
            return 0, 0.0
        if facts.get("fingerprint") != self.fingerprint:
            return 0, 0.0
        load_state(self.method, under("method", tensors))
        self.updater.load(tensors)
        torch.set_rng_state(tensors["random.cpu"])
        if self.device.type != "cpu" and (state := tensors.get(f"random.{self.device.type}")) is not None:
            torch.get_device_module(self.device).set_rng_state(state, self.device)
        for number, (selector, choice) in enumerate(zip(self.selectors, facts["choices"], strict=True)):
            selector.step, selector.history = choice["step"], choice["history"]
            selector.weights = copy_state(under(f"chosen.{number}", tensors))
        self.curves.points = facts["curves"]
        note(f"Resuming from step {facts['step']:,}.")
        return facts["step"], facts["seconds"]
