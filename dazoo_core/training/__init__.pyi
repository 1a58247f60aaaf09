# The public names of `dazoo_core.training`, each imported on first use.
from .devices import choose_precision as choose_precision
from .distributed import under_torchrun as under_torchrun
from .interrupts import interruptible as interruptible
from .scoring import labelled_metrics as labelled_metrics
from .selection import Selector as Selector
from .selection import resolve_rule as resolve_rule
from .trainer import Trainer as Trainer
