"""Agreement with the ensemble."""

import base64
import zlib
from collections.abc import Sequence

import numpy as np

from dazoo_core import ComparativeRule, Outputs

_ROWS = 1024
_STORED = np.dtype("<u4")


class EnsembleAgreement(ComparativeRule):
    """The share of target images on which a candidate gives the answer that most candidates give.

    After EnsV (Hu et al., NeurIPS 2024), which averages probabilities; this counts votes, which take far less room.
    A run compares its own checkpoints. A report compares those of all methods and options on one task, backbone and
    seed.
    """

    def trace(self, outputs: Outputs) -> str:
        answers = outputs.sample(_ROWS).predictions.numpy().astype(_STORED)
        return base64.b64encode(zlib.compress(answers.tobytes())).decode()

    def compare(self, traces: Sequence[str]) -> list[float]:
        answers = np.stack([np.frombuffer(zlib.decompress(base64.b64decode(trace)), _STORED) for trace in traces])
        images, width = answers.shape[1], int(answers.max()) + 1
        ballots = answers + width * np.arange(images)
        votes = np.bincount(ballots.ravel(), minlength=images * width)
        agrees = votes[ballots] == votes.reshape(images, width).max(1)  # in a tie, each leading answer agrees
        return agrees.mean(1).tolist()
