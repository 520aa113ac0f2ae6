"""Python imports this as it starts. It hooks torch_npu, then runs the sitecustomize that it hid."""

import importlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path


def _run_hidden_sitecustomize() -> None:
    others = [entry for entry in sys.path if not Path(entry, "opharness_import_hook.py").exists()]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    importlib.import_module("opharness_import_hook").install()
    _run_hidden_sitecustomize()
