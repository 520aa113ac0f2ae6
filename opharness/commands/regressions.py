"""List the slowdowns and the lost coverage that are still open."""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from opharness.commands.options import add_reports_option, reports_folder
from opharness.history.coverage import Loss
from opharness.history.open_items import open_items
from opharness.history.slowdowns import Slowdown, summarise
from opharness.wording import aligned, counted

_MOST_LOSSES = 20  # of each op
_MOST_OF_AN_EVENT = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the slowdowns as a JSON list")
    parser.add_argument("--all", action="store_true", help="list every case of an event")
    add_reports_option(parser)


def run(args: argparse.Namespace) -> int:
    found = open_items(reports_folder(args))
    slowdowns = found.slowdowns
    for note in found.notes:
        print(f"note: {note}", file=sys.stderr)
    for line in _loss_lines(found.losses):
        print(line, file=sys.stderr if args.json else sys.stdout)
    is_open = bool(found.losses) or not all(one.is_harmless for one in slowdowns)
    if args.json:
        print(json.dumps([_record(each) for each in slowdowns], indent=2))
    else:
        _print_events(slowdowns, args.all)
        count = counted(len(slowdowns), "open slowdown") if slowdowns else "No open slowdown"
        print(f"{count} in {len({*found.series, *(one.key for one in slowdowns)}):,} series.")
        if is_open:
            print("To take one as the new normal: opharness accept OP [--case ID] --reason TEXT")
    return int(is_open)


def _loss_lines(losses: list[Loss]) -> Iterator[str]:
    for (op, device), group in groupby(losses, lambda one: (one.op, one.key.device)):
        own = list(group)
        yield f"{op} on {device}: lost coverage"
        yield from (f"  {one.text}" for one in own[:_MOST_LOSSES])
        if len(own) > _MOST_LOSSES:
            yield f"  and {counted(len(own) - _MOST_LOSSES, 'more case')}"
        yield ""


def _print_events(slowdowns: list[Slowdown], every_case: bool) -> None:
    """Those that code did are listed by op, and the others by event."""
    groups = defaultdict(list)
    for each in sorted(slowdowns, key=lambda each: (each.cause != "code", each.key)):
        groups[each.event or (each.key.op, *each.key[2:4])].append(each)
    for group in groups.values():
        group.sort(key=lambda each: -each.change)
        first, ops = group[0], {each.key.op for each in group}
        where = f"on {first.key.device}, {first.key.clock} clock"
        shown = group if every_case or len(ops) == 1 else group[:_MOST_OF_AN_EVENT]
        if len(ops) == 1:
            print(f"{first.key.op} {where}")
            rows = [[one.key.case, one.label, f"{one.values}, {one.origin}"] for one in shown]
        else:
            print(f"One event {where}: {summarise(group)}")
            rows = [[f"{one.key.op} {one.key.case}", one.label, one.values] for one in shown]
        print(*(f"  {line}" for line in aligned(rows, right=[1])), sep="\n")
        if left := len(group) - len(shown):
            print(f"  and {left:,} more, which --all lists")
        print()


def _record(slowdown: Slowdown) -> dict[str, Any]:
    before, after, pair = _rounded(slowdown.before), _rounded(slowdown.after), slowdown.pair
    is_a_time = slowdown.key.metric in ("time", "host")
    return {
        **slowdown.key._asdict(),
        "since": slowdown.since.isoformat(),
        "change": round(slowdown.change, 4),
        "before": before,
        "after": after,
        "before_us": before if is_a_time else None,
        "after_us": after if is_a_time else None,
        "creep": slowdown.creep,
        "confirmed": slowdown.confirmed,
        "cause": slowdown.cause,
        "old_model": slowdown.old_model,
        "what_changed": slowdown.what_changed or None,
        "changed": dict(slowdown.changed),
        "commits": slowdown.commits.range or None,
        "commit": slowdown.commits.culprit,
        "pair": pair
        and {
            "commit": pair.commit,
            "old": _rounded(pair.old),
            "new": _rounded(pair.new),
            "processes": pair.processes,
        },
    }


def _rounded(value: float) -> float:
    return float(f"{value:.6g}" if value < 1e6 else round(value))
