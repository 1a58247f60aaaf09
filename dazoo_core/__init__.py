"""dazoo: a zoo and benchmark of domain adaptation for images.

The public API is listed in `__init__.pyi`. Each name is imported on first use, so importing this package,
or declaring a plugin, does not import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
