"""What runs and grids store, as typed records, and the folders that own their file names. It imports no torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
