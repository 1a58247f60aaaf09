# The public names of `dazoo_core.training`, each imported on first use.
from .distributed import LostContactError as LostContactError
from .distributed import process_group as process_group
from .interrupts import interruptible as interruptible
from .scoring import labelled_metrics as labelled_metrics
from .selection import resolve_rule as resolve_rule
