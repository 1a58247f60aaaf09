# The public names of `dazoo_plugin_models`, each imported on first use.
from .distilling import Distillation as Distillation
from .distilling import distill as distill
from .importing import import_model as import_model
from .storing import store_run as store_run
