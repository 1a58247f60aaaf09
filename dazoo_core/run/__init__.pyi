# The public names of `dazoo_core.run`, each imported on first use.
from .backbones import backbone_label as backbone_label
from .backbones import build_backbone as build_backbone
from .features import backbone_features as backbone_features
from .features import backbone_profile as backbone_profile
from .features import run_features as run_features
from .formats import CONFUSION_FILE as CONFUSION_FILE
from .formats import PREDICTIONS_FILE as PREDICTIONS_FILE
from .formats import RESULT_FILE as RESULT_FILE
from .methods import choose_method as choose_method
from .methods import method_class as method_class
from .methods import method_name as method_name
from .methods import method_needs as method_needs
from .model import MODEL_FILE as MODEL_FILE
from .processes import choose_device as choose_device
from .processes import run_on_processes as run_on_processes
from .shapes import check_backbones as check_backbones
from .workspace import Workspace as Workspace
