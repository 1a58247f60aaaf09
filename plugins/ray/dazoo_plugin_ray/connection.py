"""Starting a private Ray on this machine, or joining a cluster."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import ray

from dazoo_core import DazooError

_CONNECT_SECONDS = 10
_OBJECT_STORE_BYTES = 2**29  # only jobs pass through it, never images
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this means loopback only, on every system
    "RAY_USAGE_STATS_ENABLED": "0",
}


@contextmanager
def connected(address: str | None, cpus: int | None = None) -> Iterator[None]:
    """Be connected inside the block: to the caller's own Ray, else to `address`, else to a new one with `cpus`."""
    if ray.is_initialized():
        yield
        return
    options: dict[str, Any]
    with ExitStack() as stack:
        stack.callback(ray.shutdown)
        if address in (None, "local"):
            options = {**_keep_private(stack), "num_cpus": cpus}
        else:
            options = {"address": _reachable(str(address))}
        handler = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(**options, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:  # Ray raises the bare class when a start times out
            raise DazooError(
                f"Cannot use Ray at {address or 'this machine'}: {error} See its logs, and try again."
            ) from error
        finally:
            if threading.current_thread() is threading.main_thread():  # Ray's handler would end without saving
                signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)
        yield


def _keep_private(stack: ExitStack) -> dict[str, Any]:
    """A Ray that listens on loopback and contacts nobody.

    Even with the dashboard and usage statistics off, Ray starts an API server that asks the clouds' metadata
    addresses where it runs. Nothing here needs that server and no option stops it, so its start is left out.
    """
    stack.enter_context(mock.patch.dict(os.environ, _PRIVATE))
    try:
        stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        stack.enter_context(mock.patch("ray._private.node.Node.start_api_server"))
    except (AttributeError, ImportError) as error:
        raise DazooError(
            f"Ray {ray.__version__} cannot be kept to this machine ({error}). "
            "Start it yourself and add --launcher-options address=HOST:PORT, or use --jobs without --launcher."
        ) from error
    return {"address": "local", "include_dashboard": False, "object_store_memory": _OBJECT_STORE_BYTES}


def _reachable(address: str) -> str:
    """Ray itself would try a wrong address for many minutes."""
    if address != "auto":
        try:
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError("it is not HOST:PORT")
            socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
        except (OSError, ValueError) as error:
            raise DazooError(
                f"No Ray answers at {address} ({error}). Give the HOST:PORT that `ray start --head` printed, "
                "or no address to start Ray here."
            ) from error
    return address
