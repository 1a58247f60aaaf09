# The public names of `dazoo_core.records`, each imported on first use.
from .cell import Cell as Cell
from .grid_folder import GridFolder as GridFolder
from .identity import WEIGHTS as WEIGHTS
from .identity import Identity as Identity
from .identity import Record as Record
from .result import CellKey as CellKey
from .result import Confusion as Confusion
from .result import Counts as Counts
from .result import Finding as Finding
from .result import Judged as Judged
from .result import Result as Result
from .result import RunRecord as RunRecord
from .result import Scores as Scores
from .result import Selection as Selection
from .result import mean_score as mean_score
from .run_folder import RunFolder as RunFolder
