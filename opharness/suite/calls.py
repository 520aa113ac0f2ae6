"""Cases for a call that was given whole, as a recorded one is, and not made from named sizes."""

from collections.abc import Iterator
from dataclasses import replace

from opharness.check_table import Check
from opharness.suite.case import Case
from opharness.suite.suite import Suite

# The other checks make their cases by changing named sizes, or the suite's arguments.
_ON_ANY_CALL = ("plain", "racing", "neighbours", "other_sizes", "variants", "shapes")


def cases_of_calls(suite: Suite) -> Iterator[Case]:
    """Each call as it is, and then under every check that can take it."""
    for call in suite.calls:
        yield call
        for check in list(Check)[1:] if call.kind == "correctness" else ():
            if check.spec.cases in _ON_ANY_CALL and suite.has_cases_for(check, call.dtype):
                yield replace(call, id=f"{call.id}-{check}", check=check)
