# The public names of `dazoo_core.training`, each imported on first use.
from .devices import choose_precision as choose_precision
from .devices import cpu_abilities as cpu_abilities
from .devices import place as place
from .devices import product_precision as product_precision
from .devices import seeded as seeded
from .devices import tuned_for as tuned_for
from .distributed import under_torchrun as under_torchrun
from .evaluation import decide as decide
from .evaluation import sweep as sweep
from .interrupts import interruptible as interruptible
from .scoring import labelled_metrics as labelled_metrics
from .scoring import score as score
from .selection import Selector as Selector
from .selection import label_free_rules as label_free_rules
from .selection import resolve_rule as resolve_rule
from .trainer import Trainer as Trainer
