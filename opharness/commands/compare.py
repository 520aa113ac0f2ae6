"""Show two runs, or two commits, side by side."""

import argparse
import contextlib
import itertools
import math
import re
from collections import Counter
from pathlib import Path

from opharness import git
from opharness.commands.options import add_device_option, add_reports_option, reports_folder
from opharness.errors import UserError
from opharness.history.detection.policy import log_limit
from opharness.history.importing.paths import standing_runs
from opharness.history.store.digest import qualified
from opharness.history.store.records import RunInfo, read_info, read_run
from opharness.history.store.run_folders import find_run
from opharness.project_root import find_root
from opharness.results import Result, Timing
from opharness.wording import aligned, counted, duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "before", metavar="A", help="a run's folder or id, `previous`, `latest`, or a git commit"
    )
    parser.add_argument("after", metavar="B")
    parser.add_argument(
        "--measure", action="store_true", help="time two commits in turns, even if runs have them"
    )
    add_device_option(parser)
    add_reports_option(parser)


def run(args: argparse.Namespace) -> int:
    reports = reports_folder(args)
    root = find_root(Path.cwd())
    first, second = (_run_or_commit(reports, root, name) for name in (args.before, args.after))
    folders = [] if args.measure else _stored(reports, first, second)
    if not folders:
        from opharness.commands.compare_commits import compare_commits  # which needs a device

        return compare_commits(root, args.device, *map(_commit, (first, second)))
    before, after = map(read_run, folders)
    print(f"A  {_title(before.info)}\nB  {_title(after.info)}")
    alike = len({(each.info.device.name, each.info.device.clock) for each in (before, after)}) == 1
    if not alike:
        print("The devices or clocks differ, so a difference in time is no regression.")
    elif not (alike := _same_model(before.info, after.info)):
        print(
            f"A has model {before.info.model} of the simulator's clock and B has model "
            f"{after.info.model}, so a difference in time is no regression. "
            "--measure times their commits on one model."
        )
    old, new = (
        {(qualified(result.op), result.case): result for result in each.results}
        for each in (before, after)
    )
    both = sorted((key for key in new if key in old), key=lambda key: key[0])
    rows = [
        [new[key].op, new[key].case, *cells]
        for key in both
        if (cells := _cells(old[key], new[key], after.info.threshold(*key) if alike else math.inf))
    ]
    if rows:
        print("", *aligned([["op", "case", "A", "B", "change"], *rows], right=[2, 3, 4]), sep="\n")
    counts = Counter(row[-1] for row in rows if row[-1])
    counts.update({"only in A": len(old) - len(both), "only in B": len(new) - len(both)})
    totals = [f"{count:,} {label}" for label, count in counts.items() if count]
    print("\n" + ", ".join([f"{counted(len(both), 'case')} in both", *totals]))
    return 0


def _run_or_commit(reports: Path, root: Path, name: str) -> Path | str:
    # A run's id starts with its date, which a hash may do too, but then it has no dash.
    is_hash = re.fullmatch("[0-9a-f]{7,}", name) and git.ask(root, "cat-file", "-t", name)
    try:
        return git.commit_of(root, name) if is_hash else find_run(reports, name)
    except UserError as error:
        with contextlib.suppress(UserError):
            return git.commit_of(root, name)
        raise UserError(f"{error} Nor is {name!r} a git commit.") from None


def _stored(reports: Path, *sides: Path | str) -> list[Path]:
    """For a commit, its newest run, and a whole one first. Empty unless both have one."""
    runs = standing_runs(reports) if str in map(type, sides) else {}

    def runs_of(side: Path | str) -> list[tuple[Path, RunInfo]]:
        if isinstance(side, Path):
            return [(side, read_info(side))]
        own = [
            (folder, run)
            for folder, run in reversed(runs.items())
            if run.commit and side.startswith(run.commit) and run.status == "complete"
            if not (run.dirty or run.is_watch)
        ]
        return sorted(own, key=lambda one: not one[1].whole)

    both = itertools.product(*map(runs_of, sides))
    alike = (
        [a, b]
        for (a, old), (b, new) in both
        if not runs or (old.shares_device(new) and old.device.clock == new.device.clock)
        if not runs or _same_model(old, new)
    )
    return next(alike, [])


def _same_model(one: RunInfo, other: RunInfo) -> bool:
    return len({one.model, other.model} - {None}) < 2


def _commit(side: Path | str) -> str:
    if isinstance(side, str):
        return side
    if (run := read_info(side)).dirty or not run.commit:
        raise UserError(
            f"{side} is not the run of a commit, so it cannot be built. Name two commits."
        )
    return run.commit


def _title(info: RunInfo) -> str:
    commit = [f"commit {info.short_commit}"] if info.commit else []
    versions = [f"{name} {version}" for name, version in info.device.versions]
    return ", ".join([info.id, info.device.name, f"{info.device.clock} clock", *commit, *versions])


def _cells(before: Result, after: Result, threshold: float) -> list[str]:
    """For a timing, or an outcome that changed. None for any other case."""
    old, new, was, now = before.timing, after.timing, before.outcome, after.outcome
    if old and new and old.time_us > 0 and new.time_us > 0:
        change = f"{new.time_us / old.time_us - 1:+.1%}"
        return [duration(old.time_us), duration(new.time_us), change, _shift(old, new, threshold)]
    fixed = "fixed" if (was, now) == ("failed", "passed") else ""
    return [was, now, "", "newly failing" if now == "failed" else fixed] if was != now else []


def _shift(old: Timing, new: Timing, threshold: float) -> str:
    """A change counts when the medians differ by the threshold and the intervals do not meet."""
    if abs(math.log(new.time_us / old.time_us)) < log_limit(threshold):
        return ""
    if new.low_us > old.high_us:
        return "slower"
    return "faster" if new.high_us < old.low_us else "unclear"
