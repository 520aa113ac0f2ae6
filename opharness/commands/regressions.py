"""List the slowdowns that are still open."""

import argparse
import json
import sys
from itertools import groupby
from typing import Any

from opharness.commands.options import add_reports_option, reports_folder
from opharness.history.slowdowns import Slowdown, open_slowdowns, read_timeline
from opharness.wording import aligned, counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    add_reports_option(parser)


def run(args: argparse.Namespace) -> int:
    timeline = read_timeline(reports_folder(args))
    slowdowns = open_slowdowns(timeline)
    for problem in timeline.problems:
        print(f"note: {problem}", file=sys.stderr)
    if args.json:
        print(json.dumps([_record(each) for each in slowdowns], indent=2))
    else:
        _print_by_op(slowdowns)
        count = counted(len(slowdowns), "open slowdown") if slowdowns else "No open slowdown"
        print(f"{count} in {len(timeline.keys):,} series.")
        if slowdowns:
            print("To take one as the new normal: opharness accept OP [--case ID] --reason TEXT")
    return 1 if slowdowns else 0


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
