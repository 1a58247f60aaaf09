# The public names of `dazoo_core.nn`, each imported on first use.
from .functions import entropy as entropy
from .functions import information as information
from .functions import ramp as ramp
from .layers import Discriminator as Discriminator
from .layers import Dropout as Dropout
from .layers import dense as dense
from .layers import domain_loss as domain_loss
from .layers import reverse_gradient as reverse_gradient
from .parallel import gather as gather
from .parallel import share as share
from .parallel import world_size as world_size
from .state import TrainingState as TrainingState
from .state import load_tensors as load_tensors
from .state import save_tensors as save_tensors
from .state import state_digest as state_digest
