"""Faulty ops registered from Python: zoo::NAME, each with a correct twin, zoo::NAME_twin.

Some reach memory through bare addresses, as a kernel does, so they run on cpu and the simulator.
"""

import importlib
import pkgutil

from pyops.registry import ZOO

__all__ = ["ZOO"]

for _module in pkgutil.iter_modules(__path__):  # a file for each kind of fault
    importlib.import_module(f"{__name__}.{_module.name}")
