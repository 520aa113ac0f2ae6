"""Find the commit behind an open slowdown or a new failure."""

import argparse
import json
import math
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from opharness import git
from opharness.commands.options import add_reports_option, reports_folder
from opharness.errors import UserError
from opharness.history.suspicions import Suspicion, suspicion
from opharness.project_root import find_root
from opharness.runner.blame import Blame, Trial
from opharness.runner.project import Options, Project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP")
    parser.add_argument("--case", metavar="ID", help="by default a failed one, or the worst slowed")
    parser.add_argument(
        "--good", metavar="COMMIT", help="by default the last that a run found good"
    )
    parser.add_argument("--bad", metavar="COMMIT", help="by default the first that a run found bad")
    parser.add_argument("--json", action="store_true", help="print the answer as a JSON object")
    parser.add_argument("--device", metavar="NAME", help="as runs name it; by default the latest's")
    add_reports_option(parser)


def run(args: argparse.Namespace) -> int:
    root = find_root(Path.cwd())
    git.top(root)
    found = suspicion(reports_folder(args), args.op, args.case, args.device)
    names = {"good": args.good or found.commits.good, "bad": args.bad or found.commits.bad}
    if lacking := [side for side, name in names.items() if not name]:
        raise UserError(
            f"No run of {found.op} {found.case} names a {lacking[0]} commit. "
            f"Give one with --{lacking[0]}."
        )
    good, bad = (_commit(root, *one) for one in names.items())
    if good == bad and not found.commits.uncommitted:
        raise UserError(
            f"{found.op} {found.case} was good and then bad at one commit, {git.short(bad)}. "
            "Look for what changed on the machine, or name an earlier commit with --good."
        )
    if good != bad and not git.git(root, "rev-list", "-1", bad, "--not", good, "--"):
        raise UserError(f"{git.short(bad)} comes before {git.short(good)}. Swap --good and --bad.")
    given = {
        name: found.run.settings[name] for name in ("sweep", "seed") if name in found.run.settings
    }
    with Project(root, replace(Options(found.run.device.kind), **given)) as project:
        if project.info.name != found.run.device.name:
            here, there = project.info.name, found.run.device.name
            raise UserError(f"That was seen on {there}, and this machine has {here}. Bisect there.")
        what = found.slowdown.size if found.slowdown else f"{found.case} fails"
        _say(f"{found.op}: {what}")
        blame = Blame(project, found, good, bad, lambda trial: _say(_line(root, trial)))
        try:
            blame.find()
        except KeyboardInterrupt:
            _say(f"Interrupted. To go on: {_rest(args, found, blame)}")
            raise
    _answer(root, found, blame, args.json)
    return 0


def _commit(root: Path, side: str, name: str) -> str:
    try:
        return git.commit_of(root, name)
    except UserError as error:
        raise UserError(f"{error} After a rebase, name its successor with --{side}.") from None


def _rest(args: argparse.Namespace, found: Suspicion, blame: Blame) -> str:
    good, bad = git.short(blame.bisection.good[-1]), git.short(blame.bisection.bad)
    options = {
        "case": found.case,
        "good": good,
        "bad": bad,
        "device": args.device,
        "reports": args.reports,
    }
    given = (f"--{name}={value}" for name, value in options.items() if value)
    return shlex.join(["opharness", "bisect", found.op, *given, *["--json"] * args.json])


def _answer(root: Path, found: Suspicion, blame: Blame, as_json: bool) -> None:
    commit = None if blame.is_uncommitted else blame.bisection.bad
    candidates = blame.bisection.candidates() if commit else []
    untried = [one for one in candidates if one != commit]
    change = blame.trials[commit].change if commit else None
    if as_json:
        answer = {
            "op": found.op,
            "case": found.case,
            "kind": "slowdown" if found.slowdown else "failure",
            "metric": found.slowdown and found.slowdown.key.metric,
            "commit": commit,
            "subject": commit and git.subject(root, commit),
            "change": change and round(math.expm1(change), 4),
            "candidates": candidates,
            "skipped": blame.bisection.skipped,
        }
        print(json.dumps(answer, indent=2))
    elif commit is None:
        print("No commit is to blame: it came with the uncommitted changes.")
    else:
        kind = "slow" if found.slowdown else "failing"
        print(f"The first {kind} commit is {commit}\n  {git.subject(root, commit)}")
        print(f"  {found.op} {found.case}: {blame.trials[commit].text}")
        if untried:
            print("Or one before it that could not be tried:", *map(git.short, untried))


def _line(root: Path, trial: Trial) -> str:
    verdict = {True: "bad ", False: "good", None: "    "}[trial.is_bad]
    return f"  {verdict}  {git.short(trial.commit)} {git.subject(root, trial.commit)}: {trial.text}"


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
