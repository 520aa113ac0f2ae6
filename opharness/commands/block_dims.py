"""Print the best blockDim for each benchmark of a run."""

import argparse
import sys

from opharness.commands.options import add_reports_option, reports_folder
from opharness.errors import UserError
from opharness.history import find_run
from opharness.history.store.records import read_info, read_results
from opharness.report import block_dim_export as export
from opharness.report.contents import block_dims_of, caveat

_FORMATS = {"csv": export.as_csv, "json": export.as_json, "cpp": export.as_cpp}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", default="latest", metavar="RUN", help="a run's id or folder (latest)"
    )
    parser.add_argument(
        "--format", choices=_FORMATS, default="csv", help="cpp is a header for host code (csv)"
    )
    add_reports_option(parser)


def run(args: argparse.Namespace) -> int:
    folder = find_run(reports_folder(args), args.name)
    info, bests = read_info(folder), block_dims_of(filter(None, read_results(folder)))
    if not bests:
        raise UserError(
            f"Run {info.id} has no benchmark with sound blockDims to compare. List some in "
            '[sweep], such as block_dim = [1, 8, "vector"], run the suite, and mend what fails.'
        )
    if warning := caveat(info.device.simulated, info.device.clock):
        print(f"opharness: note: {warning}", file=sys.stderr)
    sys.stdout.write(_FORMATS[args.format](bests, info))
    return 0
