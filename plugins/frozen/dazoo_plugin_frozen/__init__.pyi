# The public names of `dazoo_plugin_frozen`, each imported on first use.
from .engine import Adapted as Adapted
from .engine import adapt_features as adapt_features
from .estimator import AdaptiveClassifier as AdaptiveClassifier
from .linear import Affine as Affine
from .recipe import Recipe as Recipe
from .source import Source as Source
