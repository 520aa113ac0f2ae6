"""Runs the user's command for `sim` and `record`, as if it had been started in our place."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from opharness import simulator
from opharness.child_lifetime import end_with_parent
from opharness.errors import UserError
from opharness.wording import counted

_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND")


def command_of(args: argparse.Namespace, example: str) -> list[str]:
    command: list[str] = args.words[1:] if args.words[:1] == ["--"] else args.words
    if not command:
        raise UserError(f"Name a command to run, as in `opharness {example}`.")
    return command


def run_command(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """Gives its status, or minus the signal that ended it. A sanitizer error makes a 0 a 1."""
    environment = {**os.environ, **variables}
    # `python` and `pytest` mean this environment's, whether or not it has been activated.
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment.get('PATH', '')}"
    with tempfile.TemporaryDirectory(prefix="opharness-") as folder:
        status = _waited_for(command, environment | {simulator.FINDINGS_FOLDER: folder})
        errors = [one for one in simulator.findings_in(Path(folder)) if one.error]
    if errors:
        lines = [f"opharness: the simulator reported {counted(len(errors), 'error')}:"]
        lines += [f"  {one.place}: {one.message} [{one.kind}]" for one in errors]
        print("\n".join(lines), file=sys.stderr)
    return status or int(bool(errors))


def _waited_for(command: Sequence[str], environment: Mapping[str, str]) -> int:
    try:
        child = subprocess.Popen(
            command, env=environment, close_fds=False, preexec_fn=end_with_parent
        )
    except OSError as error:
        raise UserError(f"Cannot run {command[0]!r}: {error.strerror}.") from None

    def pass_on(number: int, _: object) -> None:
        if not (number in _FROM_THE_KEYBOARD and os.isatty(0)):  # a terminal tells it directly
            child.send_signal(number)

    before = {number: signal.signal(number, pass_on) for number in _PASSED_ON}
    try:
        return child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
