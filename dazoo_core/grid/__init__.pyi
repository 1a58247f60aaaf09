# The public names of `dazoo_core.grid`, each imported on first use.
from .bench import plan_cells as plan_cells
from .bench import run_cells as run_cells
from .cells import TaskNames as TaskNames
from .cells import check_cell_count as check_cell_count
from .cells import crossed as crossed
from .cells import grid_cells as grid_cells
from .cells import grid_dataset as grid_dataset
from .cells import grid_tasks as grid_tasks
from .cells import listed_methods as listed_methods
from .jobs import Outcome as Outcome
from .launcher import Runner as Runner
from .launcher import choose_launcher as choose_launcher
from .summary import print_summary as print_summary
