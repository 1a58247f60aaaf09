"""Exact fp32 matrix products on a CPU, by the faster of torch's two libraries."""

import functools
from contextlib import AbstractContextManager

import torch

from dazoo_core.training import cpu_abilities, product_precision


def fast_cpu_products() -> AbstractContextManager[None]:
    """Keep fp32 matrix products exact inside the block, and send them to oneDNN where that is faster."""
    # Permitting bf16 is torch's only switch for oneDNN, which takes the permission up only with AMX.
    return product_precision("medium" if onednn_is_better() else "highest")


@functools.cache
def onednn_is_better() -> bool:
    """MKL, torch's usual route, leaves AVX-512 unused on AMD processors, which halves its rate."""
    abilities = cpu_abilities()
    if "AMD" not in str(abilities.get("cpu_name")) or not abilities.get("avx512_bf16") or abilities.get("amx_bf16"):
        return False
    finer_than_bf16 = torch.full((256, 256), 1 + 2**-20)
    with product_precision("medium"), torch.autocast("cpu", enabled=False):
        return torch.equal(finer_than_bf16 @ torch.eye(256), finer_than_bf16)
