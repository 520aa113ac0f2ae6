"""Check the machine, and say how to mend it. The output is what a bug report needs."""

import argparse
import textwrap

from rich.console import Console
from rich.text import Text

from opharness import doctor
from opharness.commands.options import add_device_option, project_target

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}
_SUBJECT_WIDTH = 11
_STATUS_WIDTH = 9


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_device_option(parser, ("auto", "npu", "sim"))
    parser.add_argument("--no-samples", action="store_true", help="skip building the samples")


def run(args: argparse.Namespace) -> int:
    console = Console(soft_wrap=True)
    problems = 0
    for one in doctor.examine(project_target(args.device), samples=not args.no_samples):
        detail = textwrap.indent(one.detail, " " * (_STATUS_WIDTH + _SUBJECT_WIDTH)).lstrip()
        status = (one.status.ljust(_STATUS_WIDTH), _STYLES[one.status])
        console.print(Text.assemble(status, one.subject.ljust(_SUBJECT_WIDTH), detail))
        problems += one.status == "failed"
    console.print(f"\nProblems to mend: {problems}" if problems else "\nReady.", highlight=False)
    return 1 if problems else 0
