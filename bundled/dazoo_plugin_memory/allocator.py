"""Sparing a CPU step its page faults: glibc hands each large freed tensor back to the system.

Keeping freed memory is the fastest cure, but the heap fragments to half as much again as the tensors need. Huge
pages are nearly as fast and waste nothing, so they serve the runs that need the most memory. glibc cannot be
put back as it was, so both are only for a process that is dazoo's own.
"""

import ctypes
import mmap
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from dazoo_core import RunConfig
from dazoo_core.host import may_tune_process
from dazoo_core.training import choose_precision

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h
_HUGE_PAGE_SETTING = Path("/sys/kernel/mm/transparent_hugepage/enabled")
_HUGE_PAGE_BYTES = 2**21


def prepare_memory(configs: Sequence[RunConfig]) -> None:
    """Ask for huge pages, where the system has them, if a whole backbone trains in full precision.

    torch reads the setting once, when the process makes its first tensor.
    """
    cpu = torch.device("cpu")
    if all(config.tune != "all" or choose_precision(config.precision, cpu).training for config in configs):
        return
    with suppress(OSError):
        if may_tune_process() and "[never]" not in _HUGE_PAGE_SETTING.read_text():
            os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def has_huge_pages() -> bool:
    """Whether torch took them up, which shows only in its starting each large tensor on a page."""
    probes = [torch.empty(_HUGE_PAGE_BYTES, dtype=torch.uint8, device="cpu") for _ in range(4)]
    return all(probe.data_ptr() % mmap.PAGESIZE == 0 for probe in probes)


@contextmanager
def few_page_faults(large: bool) -> Iterator[None]:
    """Keep freed memory inside the block, unless the work is large and its tensors are on huge pages."""
    if not may_tune_process() or platform.system() != "Linux" or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    if large and has_huge_pages():
        libc.mallopt(_M_MMAP_THRESHOLD, 16 * 2**20)  # only smaller tensors are kept, and can leave holes
        libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
    else:
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:  # the values that glibc's own tuning ends at
        libc.mallopt(_M_MMAP_MAX, 65536)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
