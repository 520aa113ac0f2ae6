"""Build an extension for the card or the simulator, and print what to load."""

import argparse
from pathlib import Path

from opharness.build.cmake_folder import build_folder
from opharness.commands.options import add_device_option, project_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder with a CMakeLists.txt")
    add_device_option(parser)


def run(args: argparse.Namespace) -> int:
    built = build_folder(args.folder, project_target(args.device))
    for path in built.loads():
        print(path)
    return 0
