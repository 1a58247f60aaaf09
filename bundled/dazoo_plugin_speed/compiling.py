"""`--compile` in a grid of many backbones."""

from contextlib import AbstractContextManager

import torch

_GRAPHS_FOR_A_RUN = 32  # one for each mode, batch size and set of trainable weights


def room_to_compile() -> AbstractContextManager[object]:
    """torch counts the graphs of all backbones against one limit of 8, and past it runs uncompiled."""
    limit = torch._dynamo.utils.counters["stats"]["unique_graphs"] + _GRAPHS_FOR_A_RUN
    return torch._dynamo.config.patch(recompile_limit=limit, accumulated_recompile_limit=limit)
