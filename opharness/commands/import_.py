"""Add other machines' runs, or a CSV of timings, to the history."""

import argparse
from pathlib import Path

from opharness.commands.options import add_reports_option, reports_folder
from opharness.errors import UserError
from opharness.history import judge, judge_alone
from opharness.history.importing.csv_cells import DATE_ORDERS
from opharness.history.importing.csv_table import Dialect
from opharness.history.importing.gate import (
    NO_NEW_RUN,
    record_empty_night,
    run_for_no_night,
    tonights_runs,
)
from opharness.history.importing.paths import import_paths
from opharness.history.store.run_folders import point_latest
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
        "--gate",
        action="store_true",
        help="exit 1 unless tonight's run is here and passes",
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
    try:
        imported = import_paths(reports, args.paths, dialect, args.device)
    except UserError as error:
        if args.gate and (reports / "latest").exists():  # which must not stay green
            night = record_empty_night(reports, str(error))
            write_report(night, judge_alone(night))
        raise
    print(*imported.messages, *(f"skipped: {one}" for one in imported.skipped), sep="\n")
    nights = tonights_runs(reports, imported) if args.gate else imported.changed[-1:]
    if args.gate and not nights:
        print(NO_NEW_RUN)
        nights = [run_for_no_night(reports)]
    statuses = {}
    for night in nights:
        verdict = judge(reports, night)
        print(*verdict.lines(), f"report: {write_report(night, verdict)}", sep="\n")
        statuses[night] = verdict.exit_status
    if not args.gate:
        return 0
    worst = max(reversed(statuses), key=statuses.__getitem__)
    point_latest(reports, worst)
    return statuses[worst]
