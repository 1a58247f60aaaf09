# The public names of `dazoo_core.training`, each imported on first use.
from .scoring import labelled_metrics as labelled_metrics
from .selection import resolve_rule as resolve_rule
