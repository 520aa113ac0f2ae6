"""The `opharness` command. Each subcommand is a module, imported only when it is chosen."""

import argparse
import importlib
import importlib.metadata
import io
import keyword
import os
import sys
from collections.abc import Sequence

from opharness.errors import UserError

_COMMANDS = {
    "list": "show the ops found, with their suites and references",
    "init": "write a suite and a reference for an op, or the samples as a new project",
    "build": "build an extension for the card or the simulator",
    "sim": "run a command with the simulator as its CANN",
    "record": "run a script or a server, and write its calls to your ops as suites",
    "doctor": "check this machine, and say how to mend it",
    "profile": "say what bounds a case's kernels, and what would make them faster",
    "report": "redraw a run's report from its record",
    "block-dims": "print the best blockDim for each benchmark, as CSV, JSON or a C++ header",
    "compare": "show two runs, or two commits, side by side",
    "bisect": "find the commit behind an open slowdown or a new failure",
    "regressions": "list the slowdowns and the lost coverage that are still open",
    "accept": "take a slowdown or lost coverage as the new normal",
    "import": "add other machines' runs, or a CSV of timings, to the history",
}


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # cron's locale may have no µ
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="opharness", epilog="To check and time ops, run `pytest --opharness`."
    )
    parser.add_argument(
        "--version", action="version", version=importlib.metadata.version("opharness")
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = f"{name}_" if keyword.iskeyword(name) else name.replace("-", "_")
            command = importlib.import_module(f"opharness.commands.{module}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    arguments = parser.parse_args(words)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"opharness: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status
