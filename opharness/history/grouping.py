"""Failures that share a cause read as one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from opharness.results import Finding, Result


@dataclass(frozen=True)
class FailureGroup:
    """An op's failed cases whose first error has one check and cause."""

    op: str
    check: str
    cause: str
    members: tuple[Result, ...]  # the one that tells most comes first

    @property
    def example(self) -> Result:
        return self.members[0]

    @property
    def finding(self) -> Finding:
        return first_error(self.example)


def group_failures(results: Iterable[Result]) -> list[FailureGroup]:
    """Group the failed results, by op and then largest group first, whatever order they came in."""
    members: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.outcome == "failed":
            error = first_error(result)
            members[result.op, error.check, error.cause].append(result)
    groups = [FailureGroup(*key, tuple(sorted(found, key=_rank))) for key, found in members.items()]
    groups.sort(key=lambda group: (group.op, -len(group.members), group.check, group.cause))
    return groups


def first_error(result: Result) -> Finding:
    """Why a case failed. An imported record may not say."""
    return next(iter(result.errors), None) or Finding("unknown", "error", result.reason or "failed")


def _rank(result: Result) -> tuple[bool, bool, int, str]:
    labels = dict(first_error(result).details)
    return "smallest" not in labels, "rerun" not in labels, result.elements, result.case
