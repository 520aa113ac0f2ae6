"""Findings that share a cause read as one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from opharness.check_table import Check
from opharness.results import Finding, Label, Result


@dataclass(frozen=True)
class FailureGroup:
    """An op's cases with a finding of one check and cause."""

    op: str
    check: str
    cause: str
    members: tuple[Result, ...]  # the one that tells most comes first
    finding: Finding  # that one's

    @property
    def example(self) -> Result:
        return self.members[0]


def group_failures(results: Iterable[Result]) -> list[FailureGroup]:
    """The failed results under each of their causes: by op, then largest group first."""
    return _group(
        (each, one) for each in results if each.outcome == "failed" for one in causes(each)
    )


def group_warnings(results: Iterable[Result]) -> list[FailureGroup]:
    """The same for warnings. A result is in the group of each kind of warning that it has."""
    return _group(
        (each, finding)
        for each in results
        for finding in each.findings
        if finding.severity == "warning"
    )


def causes(result: Result) -> list[Finding]:
    """Why a case failed: its first error, and those that are faults of their own."""
    # An imported record may not say.
    first, *others = result.errors or [Finding(Check.UNKNOWN, "error", result.reason or "failed")]
    return [first, *(one for one in others if one.separate)]


def _group(pairs: Iterable[tuple[Result, Finding]]) -> list[FailureGroup]:
    members: dict[tuple[str, str, str], dict[str, tuple[Result, Finding]]] = defaultdict(dict)
    for result, finding in pairs:
        members[result.op, finding.check, finding.cause].setdefault(result.case, (result, finding))
    groups = []
    for key, found in members.items():
        ranked = sorted(found.values(), key=lambda pair: _rank(*pair))
        groups.append(FailureGroup(*key, tuple(result for result, _ in ranked), ranked[0][1]))
    groups.sort(key=lambda group: (group.op, -len(group.members), group.check, group.cause))
    return groups


def _rank(result: Result, finding: Finding) -> tuple[bool, bool, int, str]:
    labels = dict(finding.details)
    explained = Label.SMALLEST in labels or Label.SCRIPT in labels
    return not explained, Label.RERUN not in labels, result.elements, result.case
