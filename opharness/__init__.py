"""Is each custom Ascend NPU op right, and did it get slower?"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opharness.compare.assert_close import assert_close
    from opharness.history.dataframe import load_history
    from opharness.timing.measure import measure

__all__ = ["assert_close", "load_history", "measure"]

# Every pytest run on the machine imports this package, so torch and pandas wait until asked for.
_HOMES = {
    "assert_close": "opharness.compare.assert_close",
    "load_history": "opharness.history.dataframe",
    "measure": "opharness.timing.measure",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'opharness' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
