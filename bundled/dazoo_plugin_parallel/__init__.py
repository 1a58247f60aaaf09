"""`--jobs`, `--procs` and `torchrun`: grids and runs on several processes."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("count_workers", f"{__name__}.jobs:count_workers", "How many cells to run at once"),
        ExtensionSpec("worker_session", f"{__name__}.jobs:worker_session", "Run cells side by side, for --jobs"),
        ExtensionSpec("cache_readers", f"{__name__}.jobs:cache_readers", "The cells that fill a grid's caches"),
        ExtensionSpec("pack_configs", f"{__name__}.messages:pack_configs", "A job's configs, ready to travel"),
        ExtensionSpec("unpack_configs", f"{__name__}.messages:unpack_configs", "The same, on arrival"),
        ExtensionSpec("inherited_environment", f"{__name__}.messages:inherited_environment", "A worker's variables"),
        ExtensionSpec("run_on_processes", f"{__name__}.ranks:run_on_processes", "Share one run, for --procs"),
        ExtensionSpec("process_group", f"{__name__}.group:process_group", "Join a run's other processes"),
        ExtensionSpec("gather_objects", f"{__name__}.group:gather_objects", "Every process's value"),
        ExtensionSpec("highest_numbers", f"{__name__}.group:highest_numbers", "The maxima over all processes"),
        ExtensionSpec("averaged_gradients", f"{__name__}.gradients:averaged_gradients", "Average a backward pass"),
        ExtensionSpec("gather_rows", f"{__name__}.gradients:gather_rows", "The whole batch from its shares"),
        ExtensionSpec("check_agreement", f"{__name__}.group:check_agreement", "Compare the processes' plans"),
    ]
