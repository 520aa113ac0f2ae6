"""The options that several commands share. Each falls back on the project's settings."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from opharness.machine.target import DeviceName, Target, choose_target
from opharness.project_root import find_root
from opharness.suite.reading.settings import load_settings


def add_device_option(
    parser: argparse.ArgumentParser, choices: Sequence[str] = get_args(DeviceName)
) -> None:
    auto = "auto is the simulator only where there is no sign of a driver or CANN"
    parser.add_argument("--device", choices=choices, default="auto", help=auto)


def add_reports_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reports", type=Path, metavar="DIR", help="the reports folder (by default the project's)"
    )


def reports_folder(args: argparse.Namespace) -> Path:
    return Path(args.reports or load_settings(find_root(Path.cwd())).reports)


def project_target(device: DeviceName) -> Target:
    return choose_target(device, load_settings(find_root(Path.cwd())).simulator)
