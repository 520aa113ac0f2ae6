"""Python imports this as it starts. It starts a capture, then runs the sitecustomize it hid."""

import importlib.machinery
import importlib.util
import sys
from pathlib import Path


def _run_hidden_sitecustomize() -> None:
    after = sys.path[sys.path.index(str(Path(__file__).parent)) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", after)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    if importlib.util.find_spec("opharness"):  # a helper script may use another Python
        from opharness.capture.imports import start
        from opharness.capture.orders import Orders

        if orders := Orders.inherited():
            start(orders)
    _run_hidden_sitecustomize()
