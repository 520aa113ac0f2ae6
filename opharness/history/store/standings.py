"""How a case ended, in just the detail that tells whether it is still being checked."""

from typing import Any, Literal, NamedTuple

from opharness.results import Cause, Kind

State = Literal[
    "compared",  # it passed, and its values were held to the reference
    "no_reference",  # it passed with no reference
    "passed",  # it passed with no values to compare
    "failed",
    "xfailed",
    "untimed",  # a benchmark that was excused, or that gave no time
    "refused",  # by the op's own doing
    "skipped",  # by opharness, or by pytest
    "zeros_pass",
    "by_chance",
    "not_run",
]
PASSES = frozenset[State](("compared", "no_reference", "passed"))

_BY_VALUES: dict[object, State] = {"no_reference": "no_reference", "none": "passed"}


class Standing(NamedTuple):
    kind: Kind
    state: State


Standings = dict[str, Standing]  # an op's, by case


def standing(record: dict[str, Any], timed: bool) -> Standing:
    kind: Kind = "benchmark" if record["kind"] == "benchmark" else "correctness"
    outcome = record["outcome"]
    if outcome in ("passed", "xfailed") and kind == "benchmark" and not timed:
        return Standing(kind, "untimed")
    if outcome == "passed":
        return Standing(kind, _BY_VALUES.get(str(record.get("values")), "compared"))
    if outcome == "skipped":
        return Standing(kind, _skip(record))
    return Standing(kind, "refused" if outcome == "unsupported" else outcome)


def _skip(record: dict[str, Any]) -> State:
    findings = record.get("findings")
    told = findings if isinstance(findings, list) else ()
    causes = [one.get("cause") for one in told if isinstance(one, dict)]
    if record.get("block_dim_effect") == "ignored":
        return "refused"
    if Cause.BY_CHANCE in causes:
        return "by_chance"
    return "zeros_pass" if Cause.ZEROS_PASS in causes else "skipped"
