"""The cases of calls that were given whole: each as it is, and some under the costlier checks."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, get_args

from opharness.check_table import Check
from opharness.suite import case_ids
from opharness.suite.case import Case, Layout, TensorList, TensorSpec, Variation
from opharness.suite.description import elements
from opharness.suite.suite import Suite
from opharness.suite.sweep.assembly import can_vary, with_known_failures
from opharness.suite.sweep.order_cases import sound

_MOST_FORMS = 12  # of one op, that get the costlier checks
_MOST_NEIGHBOURS = 3
_MOST_AMONG_OTHERS = 4  # calls of one form
_MOST_SIZES = 3  # of one form, for races, which show only when a core has many tiles
_LARGER = 16
_ALONE = 1000  # a trace with no call of other sizes beside it tells least


def cases_of_calls(suite: Suite, traces: bool) -> list[Case]:
    # An op with no Meta kernel gets one warning, and its sweep gives that.
    checker = CallChecker(suite, traces and not (suite.op.lacks_meta and suite.space.dtypes))
    plain = [one for one in suite.calls if one.kind == "correctness"]
    timed = [with_known_failures(suite, one) for one in suite.calls if one.kind == "benchmark"]
    return [case for call in plain for case in checker.cases(call, plain)] + timed


def form(call: Case) -> Hashable:
    """Equal for calls that differ only in sizes, numbers and values."""
    switches = (one for _, one in call.arguments if one is None or isinstance(one, bool | str))
    absent = (name for name, one in call.arguments if one is None)
    return *switches, *absent, *((one.dtype, len(one.shape)) for one in call.tensors)


class CallChecker:
    """Takes one op's calls as they come, and remembers which checks each form has had."""

    def __init__(self, suite: Suite, traces: bool = True) -> None:
        self._suite, self._traces = suite, traces
        self._sizes: dict[Hashable, dict[Hashable, list[int]]] = {}  # by form, and then by check

    def cases(self, call: Case, known: Sequence[Case]) -> list[Case]:
        """`known` are the op's calls. Only those are sure to be legal beside this one."""
        if len(self._sizes) < _MOST_FORMS:
            self._sizes.setdefault(form(call), defaultdict(list))
        others = [with_known_failures(self._suite, one) for one in known if one.id != call.id]
        others.sort(key=lambda one: (form(one) != form(call), _unlikeness(one, call)))
        found = [with_known_failures(self._suite, call)]
        for check in list(Check)[1:]:
            if self._suite.has_cases_for(check, call.dtype):
                case = replace(call, id=f"{call.id}-{check}", check=check)
                found += self._under(with_known_failures(self._suite, case), others)
        return found

    def _under(self, case: Case, others: list[Case]) -> Iterator[Case]:
        recipe, done = case.check.spec.cases, self._sizes.get(form(case))
        if recipe == "shapes":  # cheap, and shape rules fail at particular sizes
            yield case
        if recipe in ("shapes", "aten_rules") or done is None or case.has_empty_tensor:
            return
        if recipe == "views":
            for view in filter(lambda one: not done[one.variation], _views(case)):
                done[view.variation].append(elements(case))
                yield with_known_failures(self._suite, view)
            return
        earlier, size = done[case.check], elements(case)
        others = list(sound(others, case))
        alike = sorted((one for one in others if form(one) == form(case)), key=elements)
        if recipe == "traced":  # slow, so again only for a call with fewer sizes that stay fixed
            size = _fixed_sizes(case) + _ALONE * (not alike)
            is_best = all(_fixed_sizes(case) <= _fixed_sizes(one) for one in alike)
            due = self._traces and is_best and size < min(earlier, default=size + 1)
            others, self._traces = alike, self._traces and not (due and self._suite.op.lacks_meta)
        elif recipe in ("neighbours", "captured"):
            due = len(earlier) < _MOST_AMONG_OTHERS
        elif recipe in ("racing", "other_sizes"):
            due = len(earlier) < _MOST_SIZES and size >= _LARGER * max(earlier, default=0)
        else:
            due, others = not earlier, []
        if recipe in ("traced", "captured"):  # these need sizes that are far apart
            others = list({one.id: one for one in (*alike[:1], *alike[-1:], *others)}.values())
        if due:
            earlier.append(size)
            beside = () if recipe == "racing" else tuple(others[:_MOST_NEIGHBOURS])
            yield replace(case, neighbours=beside)


def _fixed_sizes(call: Case) -> int:
    """torch.compile takes a 0 or a 1 for a constant."""
    return sum(size < 2 for spec in call.tensors for size in spec.shape)


def _unlikeness(one: Case, other: Case) -> int:
    """In how many arguments two calls differ, their values apart."""

    def outline(value: Any) -> Any:
        return (value.shape, value.strides) if isinstance(value, TensorSpec) else value

    pairs = zip(one.arguments, other.arguments, strict=False)
    return sum(outline(ours) != outline(theirs) for (_, ours), (_, theirs) in pairs)


def _views(case: Case) -> Iterator[Case]:
    """An expanded view would change the values, and they are part of the call."""
    layouts = [one for one in get_args(Layout) if one not in ("contiguous", "expanded")]
    for name, argument in case.arguments:
        items = argument.items if isinstance(argument, TensorList) else (argument,)
        if not (items and isinstance(last := items[-1], TensorSpec)) or last.on_host:
            continue
        for layout in layouts:
            if can_vary(last.shape, layout):
                view, variation = replace(last, layout=layout), Variation(name, layout)
                value = (
                    TensorList((*items[:-1], view)) if isinstance(argument, TensorList) else view
                )
                yield replace(
                    case,
                    id=f"{case.id}-{case_ids.variation_label(variation)}",
                    arguments=tuple((dict(case.arguments) | {name: value}).items()),
                    variation=variation,
                    probe=True,
                )
