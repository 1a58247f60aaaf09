"""Starting a worker as a copy of this process, which has already imported torch and read the data.

A copy has only the thread that made it, so a lock that another thread held would stay locked for ever. A copy is
therefore kept only if there was no other thread.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

_OMP_PAUSE_SOFT = 1
_THREAD_EXIT_SECONDS = 0.02


class Forked:
    """The part of `subprocess.Popen` that a pool of workers uses."""

    def __init__(self, pid: int, stdin: IO[bytes], stdout: IO[bytes]) -> None:
        self.pid, self.stdin, self.stdout = pid, stdin, stdout
        self._status: int | None = None

    def poll(self) -> int | None:
        if self._status is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status

    def wait(self, timeout: float = float("inf")) -> int:
        deadline = time.monotonic() + timeout
        while (status := self.poll()) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("a worker", timeout)
            time.sleep(0.002)
        return status

    def terminate(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, signal.SIGTERM)

    def kill(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)


def fork(main: Callable[[], object], closing: Iterable[IO[bytes] | None]) -> Forked | None:
    """Call `main` in a copy whose descriptors 0 and 1 are pipes, and without `closing`. `None` if that is unsafe."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return None
    with suppress(AttributeError):  # OpenMP ends its threads, and starts new ones when it next needs them
        ctypes.CDLL(None).omp_pause_resource_all(_OMP_PAUSE_SOFT)
    sys.stdout.flush()
    sys.stderr.flush()
    (requests, stdin), (stdout, replies) = os.pipe(), os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads, which are counted below
        pid = os.fork()
    if pid == 0:
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            os.dup2(requests, 0)
            os.dup2(replies, 1)
            for descriptor in (requests, replies, stdin, stdout, *(pipe.fileno() for pipe in closing if pipe)):
                os.close(descriptor)
            main()
        finally:
            os._exit(1)
    os.close(requests)
    os.close(replies)
    copy = Forked(pid, os.fdopen(stdin, "wb"), os.fdopen(stdout, "rb"))
    if _has_one_thread():  # counted only now, since OpenBLAS ends its threads during the fork
        return copy
    copy.kill()
    copy.wait()
    copy.stdin.close()
    copy.stdout.close()
    return None


def _has_one_thread() -> bool:
    deadline = time.monotonic() + _THREAD_EXIT_SECONDS  # a thread is listed for a moment after it was joined
    while len(list(Path("/proc/self/task").glob("*"))) != 1:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.001)
    return True
