"""The Python API: one function for each command.

A function returns what its command prints under `--json`, and raises `maatml.errors.Refusal` where the
command refuses. A verdict is part of the result, never an exception.
"""

import lazy_loader

# The stub beside this file lists the functions. Each is imported on first use, so commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
