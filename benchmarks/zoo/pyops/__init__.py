"""Faulty ops registered from Python: zoo::NAME, each with a correct twin, zoo::NAME_twin.

Some reach memory through bare addresses, as a kernel does, so they run on cpu and the simulator.
"""

from pyops import (
    aliases,
    arithmetic,
    branches,
    hidden,
    memory,
    second_state,
    second_values,
    state,
    strides,
    tiling,
)
from pyops.registry import ZOO

__all__ = [
    "ZOO",
    "aliases",
    "arithmetic",
    "branches",
    "hidden",
    "memory",
    "second_state",
    "second_values",
    "state",
    "strides",
    "tiling",
]
