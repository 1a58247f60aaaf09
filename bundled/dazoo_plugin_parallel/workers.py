"""Python processes that call functions for this one, and never outlive it.

They differ from those of `multiprocessing` in three ways. They do not import the caller's script, so it needs no
`__main__` guard. One's death does not affect the others. On Ctrl-C they get the time to save.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, Self

from dazoo_core import DazooError
from dazoo_core.errors import explain
from dazoo_core.host import take_over_process
from dazoo_plugin_parallel.messages import inherited_environment, pickled

SAVING_SECONDS = 120
"""How long a process may take to save and stop, before it is killed."""

# An idle worker ignores the terminal's Ctrl-C. Its parent tells it when to stop.
_PROGRAM = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import {__name__}; {__name__}._serve()"

_Process = subprocess.Popen[bytes]


class WorkerDiedError(DazooError):
    """A process ended without an answer."""


@dataclass(frozen=True)
class Reply:
    """What a worker's function returned or raised."""

    worker: int
    value: Any = None
    error: BaseException | None = None


class Workers:
    """One process for each set of environment variables. Each starts when it is first given work.

    A process calls `make_state` once, and passes the result to every function that it is given.
    """

    def __init__(self, environments: Sequence[Mapping[str, str]], make_state: Callable[[], Any]) -> None:
        self.busy: set[int] = set()
        self._environments, self._make_state = environments, make_state
        self._processes: dict[int, _Process] = {}
        self._messages: queue.SimpleQueue[tuple[int, _Process, bytes | None]] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if isinstance(error, KeyboardInterrupt):
                self._let_save()
        finally:
            self.end(*self._processes)

    def submit(self, worker: int, function: Callable[[Any], Any]) -> None:
        """Have an idle worker call the function on its state. One that has died is replaced."""
        message = pickled((function, self._make_state))
        if worker in self._processes and self._processes[worker].poll() is not None:
            self.end(worker)
        process = self._processes.get(worker) or self._start(worker)
        self.busy.add(worker)
        with suppress(BrokenPipeError):  # `reply` reports its death
            _send(process.stdin, message)

    def reply(self, timeout: float | None = None) -> Reply:
        """Wait for a busy worker to answer or die. Raises `queue.Empty` after the timeout."""
        while True:
            worker, process, message = self._messages.get(timeout=timeout)
            if worker in self.busy and self._processes[worker] is process:
                break
        self.busy.remove(worker)
        if message is None:
            return Reply(worker, error=WorkerDiedError(_cause_of_death(process.wait())))
        return Reply(worker, *pickle.loads(message))

    def _start(self, worker: int) -> _Process:
        process = self._processes[worker] = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **inherited_environment(), **self._environments[worker]},
        )

        def listen() -> None:
            assert process.stdout is not None
            with process.stdout as stream:
                while message := _receive(stream):
                    self._messages.put((worker, process, message))
            self._messages.put((worker, process, None))

        threading.Thread(target=listen, daemon=True).start()
        return process

    def _let_save(self) -> None:
        for worker in self.busy:
            self._processes[worker].terminate()
        self.end(*self._processes.keys() - self.busy)
        deadline, said = time.monotonic() + SAVING_SECONDS, []
        with suppress(queue.Empty):
            while self.busy:
                reply = self.reply(max(deadline - time.monotonic(), 0))
                self.end(reply.worker)  # or another might wait for it in a collective call
                said += [reply.error] if isinstance(reply.error, KeyboardInterrupt) and reply.error.args else []
        if len({str(error) for error in said}) == 1:
            raise said[0]

    def end(self, *workers: int) -> None:
        """End workers at once. One's next piece of work starts a new process."""
        processes = [self._processes.pop(worker) for worker in workers]
        for process in processes:
            assert process.stdin is not None
            with suppress(BrokenPipeError):
                process.stdin.close()
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            process.kill()
            process.wait()


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"The process ended with status {status}."
    hint = " The system does that when memory runs out." if -status == signal.SIGKILL else ""
    return f"The process was killed by signal {-status} ({signal.strsignal(-status)}).{hint}"


def _send(stream: IO[bytes] | None, message: bytes) -> None:
    assert stream is not None
    stream.write(len(message).to_bytes(8, "little"))
    stream.write(message)
    stream.flush()


def _receive(stream: IO[bytes]) -> bytes | None:
    length = int.from_bytes(stream.read(8), "little")
    message = stream.read(length)
    return message if 0 < length == len(message) else None


def _serve() -> None:
    """A worker's life. It ends the moment that its parent's end of the pipe closes."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    take_over_process()
    pending: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        while message := _receive(requests):
            pending.put(message)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    state: list[Any] = []
    with suppress(BrokenPipeError):
        while True:
            _send(replies, _answer(pending.get(), state))


def _answer(request: bytes, state: list[Any]) -> bytes:
    try:
        function, make_state = pickle.loads(request)
        if not state:
            state.append(make_state())
        return pickled((function(state[0]), None))
    except BaseException as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        try:
            pickle.loads(answer := pickled((None, error)))
        except Exception:
            return pickled((None, DazooError(explain(error))))
        return answer
