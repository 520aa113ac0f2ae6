"""Groups of failures or warnings, as the report shows them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from opharness.history.failure_groups import FailureGroup, causes
from opharness.results import Label, WrongMap
from opharness.wording import shortened

_MOST_CASES = 30
_LONGEST_DETAIL = 2000


@dataclass(frozen=True)
class FindingCard:
    title: str
    check: str
    case: str
    details: tuple[tuple[str, str], ...]
    wrong_map: WrongMap | None
    count: int
    cases: tuple[str, ...]  # the first few


def cards(groups: Sequence[FailureGroup], limit: int) -> list[FindingCard]:
    """If they do not all fit, every op's largest group goes in before any op's second."""
    turns: Counter[str] = Counter()
    ranked = []
    for place, group in enumerate(groups):
        turns[group.op] += 1
        ranked.append((turns[group.op], place))
    return [_card(groups[place]) for place in sorted(place for _, place in sorted(ranked)[:limit])]


def _card(group: FailureGroup) -> FindingCard:
    finding, example = group.finding, group.example
    details = list(finding.details)
    # The sanitizer may name the line behind a wrong value. Other causes have their own cards.
    own = causes(example)
    others = [one for one in example.errors if one not in own] if finding is own[0] else []
    details += [("also", other.message) for other in others[:3]]
    details.sort(key=lambda detail: detail[0] in (Label.RERUN, Label.SCRIPT))
    maps = (each.wrong_map for each in (finding, *others) if each.wrong_map)
    return FindingCard(
        shortened(f"{group.op} {finding.message}", 400),
        group.check,
        example.case,
        tuple((label, shortened(text, _LONGEST_DETAIL)) for label, text in details),
        next(maps, None) if finding.severity == "error" else None,
        len(group.members),
        tuple(member.case for member in group.members[:_MOST_CASES]),
    )
