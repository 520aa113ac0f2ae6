"""Run a script or a server, and write the calls that it makes to your ops as suites."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from opharness.capture.spool import SpoolReader
from opharness.commands.child import add_command, command_of, run_command
from opharness.commands.options import add_device_option
from opharness.device import own_process
from opharness.errors import UserError
from opharness.project_root import find_root
from opharness.runner.captured_ops import CapturedOps
from opharness.runner.project import Options, Project
from opharness.runner.recording import Recording
from opharness.wording import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_option(parser)
    parser.add_argument(
        "--keep-values", action="store_true", help="keep weights and activations too"
    )
    add_command(parser)


def run(args: argparse.Namespace) -> int:
    command = command_of(args, "record -- python model.py")
    with (
        Project(find_root(Path.cwd()), Options(args.device)) as project,
        tempfile.TemporaryDirectory(prefix="opharness-", ignore_cleanup_errors=True) as spool,
    ):
        variables, ops = own_process.variables(project.target), CapturedOps(project)
        orders = ops.orders(Path(spool), args.keep_values, testing=False)
        variables |= orders.variables((os.environ | variables).get("PYTHONPATH"))
        status = run_command(command, variables)
        written = _write(Recording(ops, Path(spool)), SpoolReader(Path(spool)))
    return (128 - status if status < 0 else status) or int(not written)


def _write(recording: Recording, spool: SpoolReader) -> bool:
    ops, written = spool.totals(), False
    for op, seen in sorted(ops.items()):
        lines = [f"It {note}." for note in seen.notes]
        try:
            lines = (recording.write(seen) if seen.calls else []) + lines
            written |= bool(seen.calls)
        except UserError as error:
            lines.insert(0, f"Not recorded: {error}")
        calls = counted(seen.counts.total() + seen.unkept.total(), "call")
        print("\n  ".join([f"opharness: {op}, {calls}", *lines]), file=sys.stderr)
    if written:
        print("Next: pytest --opharness", file=sys.stderr)
    elif not ops:
        print(
            "opharness: the command called none of your ops, so nothing was recorded. Calls are "
            "seen if they go through torch.ops, in a Python that can import opharness.",
            file=sys.stderr,
        )
    return written
