"""A single-file plugin whose method goes wrong on request: files in the folder DAZOO_TEST_ORDERS say how."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import torch.nn.functional as F

from dazoo_core import Method, MethodConfig, entropy


class Fragile(Method):
    """Source loss and target entropy, with dropout, so that it depends on the random state."""

    config: MethodConfig

    def step(self, batch, ctx):
        _obey(Path(os.environ["DAZOO_TEST_ORDERS"]), ctx.step)
        source, target = self.joint(batch.source.inputs, batch.target.inputs)
        yield {
            "source": F.cross_entropy(F.dropout(source.logits, 0.1), batch.source.labels),
            "target": 0.1 * entropy(target.logits.softmax(1)).mean(),
        }


def _obey(orders, step):
    if step >= 3 and (orders / "dawdle").exists():
        (orders / f"{os.getpid()}.pid").touch()
        time.sleep(1)
    if step == 3:
        if (orders / "fail").exists():
            raise ValueError("told to fail")
        with suppress(FileNotFoundError):
            if not (orders / "always-die").exists():
                (orders / f"die-{os.environ.get('RANK', 0)}").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
