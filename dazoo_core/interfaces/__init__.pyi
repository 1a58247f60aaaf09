# The public names of `dazoo_core.interfaces`, each imported on first use.
from .augmentation import AUGMENTATIONS as AUGMENTATIONS
from .backbone import Normalise as Normalise
from .dataset import Split as Split
from .dataset import match_names as match_names
from .dataset import means_unlabelled as means_unlabelled
from .dataset import name_key as name_key
from .dataset import split_named as split_named
from .method import Forward as Forward
from .metric import LAST as LAST
from .metric import ORACLE as ORACLE
from .metric import FrozenFeatures as FrozenFeatures
from .metric import load_metric as load_metric
from .metric import strided as strided
from .step import Answer as Answer
from .step import LabelledRows as LabelledRows
from .step import Rows as Rows
from .step import Sweep as Sweep
