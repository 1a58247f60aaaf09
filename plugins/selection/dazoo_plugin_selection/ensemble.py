"""Agreement with the ensemble."""

import base64
import binascii
from collections.abc import Sequence

import numpy as np

from dazoo_core import ComparativeRule, Outputs

_ROWS = 1024
_TYPES = {size: np.dtype(f"<u{size}") for size in "124"}


class EnsembleAgreement(ComparativeRule):
    """The share of target images on which a candidate gives the answer that most candidates give.

    After EnsV (Hu et al., NeurIPS 2024), which averages probabilities; this counts votes, which take far less room.
    A run compares its own checkpoints. A report compares those of all methods and options on one task, backbone and
    seed.
    """

    def trace(self, outputs: Outputs) -> str:
        """The answers as `BYTES_EACH:BASE64`. They are not compressed, since a report reads very many."""
        answers = outputs.sample(_ROWS).predictions.numpy()
        size = str(np.min_scalar_type(answers.max()).itemsize)
        return f"{size}:{base64.b64encode(answers.astype(_TYPES[size]).tobytes()).decode()}"

    def compare(self, traces: Sequence[str]) -> list[float]:
        answers = np.array([np.frombuffer(binascii.a2b_base64(trace[2:]), _TYPES[trace[0]]) for trace in traces])
        images, width = answers.shape[1], int(answers.max()) + 1
        ballots = answers.astype(np.intp)
        ballots *= images
        ballots += np.arange(images)
        votes = np.bincount(ballots.ravel(), minlength=width * images).reshape(width, images)
        leads = votes == votes.max(0)  # in a tie, each leading answer agrees
        return (leads.take(ballots).sum(1, dtype=np.uint16) / images).tolist()
