"""Learning from candidate labels.

The names in `__all__`, and those in the `__all__` of the modules among them, are public. Whatever starts with an
underscore is private. `__init__.pyi` lists the public names, and each is imported on first use, so that the command
starts without scikit-learn or numba.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
