"""Starts a capture without importing torch: a process that never does pays nothing."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from opharness.capture.orders import Orders


def start(orders: Orders) -> None:
    """Once in a process. From here on, what was built outranks its own source folder."""
    sys.meta_path.insert(0, _Finder(orders))
    sys.path += (folder for folder in orders.folders if folder not in sys.path)
    if "torch" in sys.modules:
        _hook(orders)


def _hook(orders: Orders) -> None:
    importlib.import_module("opharness.capture.tap").install(orders)


class _Finder:
    def __init__(self, orders: Orders) -> None:
        self._orders = orders

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        orders = self._orders
        if name in orders.modules:
            return importlib.util.spec_from_file_location(name, orders.modules[name])
        if name != "torch" or not (spec := PathFinder.find_spec(name)) or not spec.origin:
            return None

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                _hook(orders)

        spec.loader = Loader(name, spec.origin)
        return spec
