"""Run any command with the simulator as its CANN."""

import argparse
import dataclasses
import os
import signal
import sys
from pathlib import Path

from opharness import simulator
from opharness.commands.options import project_target
from opharness.errors import UserError
from opharness.machine.target import Target
from opharness.machine.torch_install import check_torch

_SETTINGS = ("chip", "clock", "cards")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--chip", help=f"one of {', '.join(simulator.CHIPS)}")
    parser.add_argument("--clock", choices=("model", "wall"), help="what events measure")
    parser.add_argument("--cards", type=int, metavar="N", help="how many cards there are")
    parser.add_argument(
        "--gdb", metavar="FILE:LINE", help="run the command in gdb, and stop at a kernel's line"
    )
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND")


def run(args: argparse.Namespace) -> int:
    command = args.words[1:] if args.words[:1] == ["--"] else args.words
    if not command:
        raise UserError("Name a command to run, as in `opharness sim -- python test.py`.")
    given = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
    settings = dataclasses.replace(project_target("sim").sim, **given)
    check_torch(Target("sim", settings))
    environment = os.environ | simulator.environment(settings)
    # `python` and `pytest` mean this environment's, whether or not it has been activated.
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    if args.gdb:
        environment["OPHARNESS_SIM_DEBUG"] = "1"
        steps = ("set breakpoint pending on", "set print thread-events off", f"break {args.gdb}")
        command = ["gdb", "-q", *(f"-ex={one}" for one in (*steps, "run")), "--args", *command]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would too
    try:
        os.execvpe(command[0], command, environment)  # its signals and exit status are its own
    except OSError as error:
        raise UserError(f"Cannot run {command[0]!r}: {error.strerror}.") from None
