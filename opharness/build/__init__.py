"""Builds users' extensions for a card, the simulator or the host. Imports no torch."""

from opharness.build.cann import check_cann, find_cann, has_ascend, soc_version
from opharness.build.libraries import check_library
from opharness.build.loads import resolve_loads
from opharness.build.project import Built, build_folder
from opharness.build.stack import check_torch
from opharness.build.target import Target

__all__ = [
    "Built",
    "Target",
    "build_folder",
    "check_cann",
    "check_library",
    "check_torch",
    "find_cann",
    "has_ascend",
    "resolve_loads",
    "soc_version",
]
