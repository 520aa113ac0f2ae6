"""How a case ended, in just the detail that tells whether it is still being checked."""

import functools
import re
from collections import Counter
from typing import Any, Literal, NamedTuple

from opharness.results import Cause, Kind

State = Literal[
    "compared",  # it passed, and its values were held to the reference
    "zeros",  # the same, but the answer was zeros
    "no_reference",  # it passed with no reference
    "passed",  # it passed with no values to compare
    "failed",
    "xfailed",
    "untimed",  # a benchmark that was excused, or that gave no time
    "refused",  # by the op's own doing
    "skipped",  # by opharness, or by pytest
    "not_simulated",
    "zeros_pass",
    "by_chance",
    "not_run",
]
PASSES = frozenset[State](("compared", "zeros", "no_reference", "passed"))

REMEMBERED = 1 << 16  # names, since every night has much the same ones
NAME = re.compile(r"(\w+)=")  # in a result's `sizes`
_BY_VALUES: dict[object, State] = {
    "zeros": "zeros",
    "no_reference": "no_reference",
    "none": "passed",
}


class Standing(NamedTuple):
    kind: Kind
    state: State
    call: str  # the case's id with no file's or size's name in it


Standings = dict[str, Standing]  # an op's, by case


def standing(record: dict[str, Any], timed: bool) -> Standing:
    kind: Kind = "benchmark" if record["kind"] == "benchmark" else "correctness"
    state = record["outcome"]
    if state in ("passed", "xfailed") and kind == "benchmark" and not timed:
        state = "untimed"
    elif state == "passed":
        state = _BY_VALUES.get(str(record.get("values")), "compared")
    elif state in ("skipped", "unsupported"):
        state = _skip(record) if state == "skipped" else "refused"
    return Standing(kind, state, _call(record["case"], str(record.get("sizes"))))


def told_apart(cases: Standings) -> Standings:
    """Where two suites make one call, the one with its name in its ids keeps that name."""
    counts = Counter(one.call for one in cases.values())
    return {
        case: one._replace(call=case) if counts[one.call] > 1 and "/" in case else one
        for case, one in cases.items()
    }


@functools.lru_cache(maxsize=REMEMBERED)
def _call(case: str, sizes: str) -> str:
    """Takes the `M` from `-M64`, and the `D2_` from `-D2_64`."""
    names = "|".join(NAME.findall(sizes)) or "(?!)"
    return re.sub(rf"-(?:{names})_?(?=\d)", "-=", case.rpartition("/")[2])


def _skip(record: dict[str, Any]) -> State:
    findings = record.get("findings")
    told = findings if isinstance(findings, list) else ()
    causes = [one.get("cause") for one in told if isinstance(one, dict)]
    if record.get("block_dim_effect") == "ignored":
        return "refused"
    if Cause.BY_CHANCE in causes:
        return "by_chance"
    return "zeros_pass" if Cause.ZEROS_PASS in causes else "skipped"
