"""Agreement with the ensemble."""

import base64
from collections.abc import Sequence

import numpy as np

from dazoo_core import ComparativeRule, Outputs

_ROWS = 1024


class EnsembleAgreement(ComparativeRule):
    """The share of target images on which a candidate gives the answer that most candidates give.

    After EnsV (Hu et al., NeurIPS 2024), which averages probabilities; this counts votes, which take far less room.
    A run compares its own checkpoints. A report compares those of all methods and options on one task, backbone and
    seed.
    """

    def trace(self, outputs: Outputs) -> str:
        """The answers as `BYTES_EACH:BASE64`. They are not compressed, since a report reads very many."""
        answers = outputs.sample(_ROWS).predictions.numpy()
        size = np.min_scalar_type(answers.max()).itemsize
        return f"{size}:{base64.b64encode(answers.astype(f'<u{size}').tobytes()).decode()}"

    def compare(self, traces: Sequence[str]) -> list[float]:
        answers = np.array([np.frombuffer(base64.b64decode(trace[2:]), f"<u{trace[0]}") for trace in traces])
        images, width = answers.shape[1], int(answers.max()) + 1
        ballots = answers + width * np.arange(images)
        votes = np.bincount(ballots.ravel(), minlength=images * width).reshape(images, width)
        leads = votes == votes.max(1, keepdims=True)  # in a tie, each leading answer agrees
        return (np.count_nonzero(leads.take(ballots), axis=1) / images).tolist()
