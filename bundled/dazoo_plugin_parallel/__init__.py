"""`--jobs` and `--procs`: worker processes on this machine."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("count_workers", f"{__name__}.jobs:count_workers", "How many cells to run at once"),
        ExtensionSpec("worker_session", f"{__name__}.jobs:worker_session", "Run cells side by side, for --jobs"),
        ExtensionSpec("run_on_processes", f"{__name__}.ranks:run_on_processes", "Share one run, for --procs"),
    ]
