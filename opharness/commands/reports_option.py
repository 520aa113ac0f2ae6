"""The `--reports` option of the commands that read the record."""

import argparse
from pathlib import Path


def add_reports_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reports", type=Path, metavar="DIR", help="the reports folder (by default the project's)"
    )


def reports_folder(args: argparse.Namespace) -> Path:
    if args.reports:
        return Path(args.reports)
    from opharness.suite import load_settings  # pydantic is slow to import

    return Path(load_settings(Path()).reports)
