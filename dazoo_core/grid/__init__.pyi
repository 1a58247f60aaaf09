# The public names of `dazoo_core.grid`, each imported on first use.
from .bench import run_cells as run_cells
from .cells import grid_cells as grid_cells
from .dry_run import Estimate as Estimate
from .folder import CELL_COLUMNS as CELL_COLUMNS
from .jobs import Outcome as Outcome
from .launcher import Runner as Runner
from .study import Study as Study
from .summary import method_label as method_label
from .summary import summary_tables as summary_tables
