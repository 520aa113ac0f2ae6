"""Which of an op's recorded calls go into its suite, and which of those are timed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from opharness.suite import Case
from opharness.suite.reading.calls_table import call_bytes
from opharness.suite.sweep.given_calls import form

_MOST_CALLS = 24
_MOST_BENCHMARKS = 8


def choose(calls: Sequence[Case], counts: Mapping[str, int]) -> tuple[list[Case], list[Case]]:
    """Those to keep, hottest first, and those to time. `counts` is by id."""
    hottest = sorted(calls, key=lambda call: (-counts[call.id], call.id))
    by_size: dict[tuple[str, int], list[Case]] = defaultdict(list)
    for call in hottest:
        by_size[call.dtype, call_bytes(call).bit_length()].append(call)
    # A rare prefill may cost more than all the decoding, so calls are ranked by their bytes too.
    often = sorted(by_size.values(), key=lambda own: -sum(counts[one.id] for one in own))
    heavy = sorted(often, key=lambda own: -sum(counts[one.id] * call_bytes(one) for one in own))
    leaders = [own[0] for pair in zip(often, heavy, strict=True) for own in pair]
    timed = _first(_MOST_BENCHMARKS, (o for o in (*leaders, *hottest) if not o.has_empty_tensor))
    forms = {form(call): call for call in reversed(hottest)}
    extremes = [pick(hottest, key=call_bytes) for pick in (min, max)] if hottest else []
    kept = _first(_MOST_CALLS, chain(timed, extremes, forms.values(), leaders, hottest))
    return sorted(kept, key=hottest.index), timed


def _first(count: int, calls: Iterable[Case]) -> list[Case]:
    return list({call.id: call for call in calls}.values())[:count]
