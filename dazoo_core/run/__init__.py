"""One run: from a config to a plan, from a plan to a folder, and from that folder to predictions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
