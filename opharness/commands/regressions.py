"""List the slowdowns and the lost coverage that are still open."""

import argparse
import json
import sys
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from opharness.commands.options import add_reports_option, reports_folder
from opharness.history.coverage import Loss
from opharness.history.open_items import open_items
from opharness.history.slowdowns import Slowdown
from opharness.wording import aligned, counted

_MOST_LOSSES = 20  # of each op


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the slowdowns as a JSON list")
    add_reports_option(parser)


def run(args: argparse.Namespace) -> int:
    found = open_items(reports_folder(args))
    slowdowns = found.slowdowns
    for note in found.notes:
        print(f"note: {note}", file=sys.stderr)
    for line in _loss_lines(found.losses):
        print(line, file=sys.stderr if args.json else sys.stdout)
    is_open = bool(slowdowns or found.losses)
    if args.json:
        print(json.dumps([_record(each) for each in slowdowns], indent=2))
    else:
        _print_by_op(slowdowns)
        count = counted(len(slowdowns), "open slowdown") if slowdowns else "No open slowdown"
        print(f"{count} in {len(found.series):,} series.")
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


def _print_by_op(slowdowns: list[Slowdown]) -> None:
    def heading(each: Slowdown) -> str:
        return f"{each.key.op} on {each.key.device}, {each.key.clock} clock"

    ordered = sorted(slowdowns, key=lambda each: (heading(each), -each.change))
    for title, group in groupby(ordered, heading):
        rows = (
            [each.key.case, f"{each.change:+.1%}", f"{each.times}, {each.origin}"] for each in group
        )
        print(title, *aligned(rows, right=[1]), sep="\n  ", end="\n\n")


def _record(slowdown: Slowdown) -> dict[str, Any]:
    return {
        **slowdown.key._asdict(),
        "since": slowdown.since.isoformat(),
        "change": round(slowdown.change, 4),
        "before_us": float(f"{slowdown.before_us:.6g}"),
        "after_us": float(f"{slowdown.after_us:.6g}"),
        "creep": slowdown.creep,
        "confirmed": slowdown.confirmed,
        "commits": slowdown.commits or None,
    }
