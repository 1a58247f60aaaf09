"""Study files, sweeps, searches and dry runs: what `dazoo bench` can do beyond the plain cross product."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("load_study", f"{__name__}.study:load_study", "Read and check a study file"),
        ExtensionSpec("bench_study", f"{__name__}.study:bench_study", "Run a study file"),
        ExtensionSpec("sweep", f"{__name__}.sweeps:swept_cells", "The cells of variants, sweeps and searches"),
        ExtensionSpec("dry_run", f"{__name__}.dry_run:dry_run", "Check a grid, and estimate its time and disk"),
        ExtensionSpec("choose", f"{__name__}.choice:choose", "Choose among finished runs by a rule"),
        ExtensionSpec("dry_run_text", f"{__name__}.command:dry_run_text", "What --dry-run prints"),
    ]
