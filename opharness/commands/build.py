"""Build an extension for the card or the simulator, and print what to load."""

import argparse
from pathlib import Path

from opharness.build.folders import build_folder
from opharness.commands.options import add_device_option, project_target
from opharness.project_root import find_root
from opharness.suite.reading.settings import load_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="a folder with a CMakeLists.txt or a setup.py"
    )
    add_device_option(parser)


def run(args: argparse.Namespace) -> int:
    cmake = load_settings(find_root(Path.cwd())).cmake
    built = build_folder(args.folder, project_target(args.device), cmake)
    for path in built.loads():
        print(path)
    return 0
