"""Take a slowdown or lost coverage as the new normal."""

import argparse

from opharness.commands.options import add_reports_option, reports_folder
from opharness.history.open_items import accept
from opharness.wording import counted, duration

_MOST_LOSSES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP")
    parser.add_argument("--case", metavar="ID", help="only this case")
    parser.add_argument("--device", metavar="NAME", help="only on this kind of device")
    parser.add_argument("--reason", metavar="TEXT", required=True, help="kept in the record")
    add_reports_option(parser)


def run(args: argparse.Namespace) -> int:
    slowdowns, losses = accept(reports_folder(args), args.op, args.reason, args.case, args.device)
    for each in slowdowns:
        print(
            f"accepted {each.change:+.1%} in {each.key.op} {each.key.case} on {each.key.device}: "
            f"{duration(each.after_us)} is the new normal"
        )
    for loss in losses[:_MOST_LOSSES]:
        print(f"accepted the loss on {loss.key.device}: {loss.op} {loss.text}")
    if len(losses) > _MOST_LOSSES:
        print(f"and the loss of {counted(len(losses) - _MOST_LOSSES, 'more case')}")
    return 0
