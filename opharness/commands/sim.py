"""Run any command with the simulator as its CANN."""

import argparse
import contextlib
import dataclasses
import resource
import signal

from opharness import simulator
from opharness.commands.child import add_command, command_of, run_command
from opharness.commands.options import project_target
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
    add_command(parser)


def run(args: argparse.Namespace) -> int:
    command = command_of(args, "sim -- python test.py")
    given = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
    settings = dataclasses.replace(project_target("sim").sim, **given)
    check_torch(Target("sim", settings))
    environment = simulator.environment(settings)
    if args.gdb:
        environment["OPHARNESS_SIM_DEBUG"] = "1"
        steps = ("set breakpoint pending on", "set print thread-events off", f"break {args.gdb}")
        command = ["gdb", "-q", *(f"-ex={one}" for one in (*steps, "run")), "--args", *command]
    status = run_command(command, environment)
    if status < 0:  # so that the shell can tell a crash from an exit
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would replace the command's dump
        with contextlib.suppress(OSError):  # SIGKILL has no handler to put back
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status
