"""Run a grid's cells as Slurm job arrays."""

from dazoo_core import LauncherSpec, hookimpl


@hookimpl
def dazoo_launchers() -> list[LauncherSpec]:
    return [LauncherSpec("slurm", f"{__name__}.launcher:SlurmLauncher", summary="Slurm job arrays, through submitit")]
