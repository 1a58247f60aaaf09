"""Run a grid's cells on Ray."""

from dazoo_core import LauncherSpec, hookimpl


@hookimpl
def dazoo_launchers() -> list[LauncherSpec]:
    return [LauncherSpec("ray", f"{__name__}.launcher:RayLauncher", summary="A local Ray, or a cluster that you name")]
