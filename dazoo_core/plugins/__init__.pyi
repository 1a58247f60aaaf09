# The public names of `dazoo_core.plugins`, each imported on first use.
from .extensions import extension as extension
from .extensions import has_extension as has_extension
from .extensions import optional_extension as optional_extension
from .specs import ExtensionSpec as ExtensionSpec
from .specs import LoggerSpec as LoggerSpec
from .specs import Spec as Spec
