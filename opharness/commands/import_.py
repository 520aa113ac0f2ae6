"""Add other machines' runs, or a CSV of timings, to the history."""

import argparse
from pathlib import Path

from opharness.commands.options import add_reports_option, reports_folder
from opharness.history import find_run, judge
from opharness.history.importing.csv_cells import DATE_ORDERS
from opharness.history.importing.csv_table import Dialect
from opharness.history.importing.paths import import_paths
from opharness.history.store.records import read_info
from opharness.report import write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a folder with runs at any depth, or a CSV with columns date, op, case, time_us",
    )
    parser.add_argument(
        "--gate", action="store_true", help="exit 1 unless the newest run added is whole and sound"
    )
    add_reports_option(parser)
    sheet = parser.add_argument_group("for a CSV")
    sheet.add_argument("--device", metavar="NAME", help="what it was timed on, as runs name it")
    sheet.add_argument("--date-order", choices=DATE_ORDERS, help="how to read 01/02/03")
    sheet.add_argument("--decimal", choices=(".", ","), metavar=".|,", help="how to read 1,234")
    sheet.add_argument("--encoding", metavar="NAME", help="if it is not Unicode; gbk, for instance")


def run(args: argparse.Namespace) -> int:
    reports = reports_folder(args)
    dialect = Dialect(args.date_order, args.decimal, args.encoding)
    imported = import_paths(reports, args.paths, dialect, args.device)
    print(*imported.messages, sep="\n")
    if imported.newest is None and not args.gate:
        return 0
    night = imported.newest or find_run(reports)  # a gate that is run again must not open
    verdict = judge(reports, night)
    print(*verdict.lines(), f"report: {write_report(night, verdict)}", sep="\n")
    sound = verdict.ok and read_info(night).status == "complete"
    return 1 if args.gate and not sound else 0
