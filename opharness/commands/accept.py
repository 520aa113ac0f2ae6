"""Take a slowdown or lost coverage as the new normal."""

import argparse
from typing import get_args

from opharness.commands.options import add_reports_option, reports_folder
from opharness.errors import UserError
from opharness.history.open_items import accept
from opharness.history.slowdowns import Cause
from opharness.wording import counted

_MOST_LOSSES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP", nargs="?", help="may be left out with --cause")
    parser.add_argument("--cause", choices=get_args(Cause), help="only slowdowns with this cause")
    parser.add_argument("--case", metavar="ID", help="only this case")
    parser.add_argument("--device", metavar="NAME", help="only on this kind of device")
    parser.add_argument("--reason", metavar="TEXT", required=True, help="kept in the record")
    add_reports_option(parser)


def run(args: argparse.Namespace) -> int:
    if not (args.op or args.cause):
        raise UserError("Name an op, or give --cause to accept a whole event.")
    reports = reports_folder(args)
    slowdowns, losses = accept(reports, args.op, args.reason, args.case, args.device, args.cause)
    for each in slowdowns:
        level = f"{each.key.rule.text(each.after)} is the new normal"
        level = f"that was on the old model {each.old_model}" if each.old_model else level
        where = f"{each.key.op} {each.key.case} on {each.key.device}"
        print(f"accepted {each.label} in {where}: {level}")
    for loss in losses[:_MOST_LOSSES]:
        print(f"accepted the loss on {loss.key.device}: {loss.op} {loss.text}")
    if len(losses) > _MOST_LOSSES:
        print(f"and the loss of {counted(len(losses) - _MOST_LOSSES, 'more case')}")
    return 0
