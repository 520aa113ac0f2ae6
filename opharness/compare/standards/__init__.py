"""The standards that an output can be held to, by the names that a suite gives them."""

from opharness.compare.standards import dual, mixed
from opharness.compare.standards.auto import Auto
from opharness.compare.standards.exact import Exact
from opharness.compare.standards.fixed import Fixed
from opharness.compare.standards.integers import Integers
from opharness.compare.standards.mere_mare import MereMare
from opharness.compare.standards.protocol import Standard
from opharness.compare.standards.torch_testing import TorchTesting
from opharness.suite.tolerance import Tolerance

_ALL: tuple[Standard, ...] = (
    *(Auto(), TorchTesting(), MereMare()),
    *(*mixed.REVISIONS, *dual.LEVELS, Exact()),
)
NAMED = {standard.name: standard for standard in _ALL}


def standard_for(tolerance: Tolerance | None, is_float: bool, verdict_only: bool) -> Standard:
    """With `verdict_only`, a pass may understate what it used."""
    name = tolerance.standard if tolerance else "auto"
    rtol, atol = (tolerance.rtol, tolerance.atol) if tolerance else (None, None)
    if not is_float:
        # A tolerance meant for floats must not blur indices, so only a whole atol counts.
        return Integers(atol if atol and atol >= 1 else 0, doubts=name != "exact")
    if rtol is not None and atol is not None:
        return Fixed(rtol, atol, verdict_only)
    return NAMED[name]
