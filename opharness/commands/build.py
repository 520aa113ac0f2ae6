"""Build an extension for the card or the simulator, and print what to load."""

import argparse
from pathlib import Path

from opharness import build


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder with a CMakeLists.txt")
    parser.add_argument(
        "--device",
        choices=("auto", "npu", "sim", "cuda", "cpu"),
        default="auto",
        help="auto is the simulator only where there is no sign of a driver or CANN",
    )


def run(args: argparse.Namespace) -> int:
    built = build.build_folder(args.folder, build.Target.choose(args.device))
    for path in built.loads():
        print(path)
    return 0
