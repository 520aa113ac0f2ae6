"""Redraw a run's report from its record."""

import argparse

from opharness.commands.options import add_reports_option, reports_folder
from opharness.errors import UserError
from opharness.history import find_run, judge
from opharness.report import MOST_PLOTS, write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", default="latest", metavar="RUN", help="a run's id or folder (latest)"
    )
    add_reports_option(parser)
    parser.add_argument(
        "--baseline", metavar="RUN", help="judge against this run, and not the history"
    )
    parser.add_argument(
        "--plots",
        type=int,
        default=MOST_PLOTS,
        metavar="N",
        help="the most plots of each kind (%(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    if args.plots < 1:
        raise UserError(f"--plots is {args.plots}. Give a number from 1 up.")
    reports = reports_folder(args)
    folder = find_run(reports, args.name)
    baseline = find_run(reports, args.baseline) if args.baseline else None
    verdict = judge(reports, folder, baseline)
    page = write_report(folder, verdict, args.plots)
    print(*verdict.lines(), f"report: {page}", sep="\n")
    return 0
