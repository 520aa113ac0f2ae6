"""Show two runs side by side."""

import argparse
import math
from collections import Counter

from opharness.commands.options import add_reports_option, reports_folder
from opharness.history.detection.policy import log_limit
from opharness.history.store.digest import qualified
from opharness.history.store.records import RunInfo, read_run
from opharness.history.store.run_folders import find_run
from opharness.results import Result, Timing
from opharness.wording import aligned, counted, duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="A", help="a run's folder or id, `previous` or `latest`")
    parser.add_argument("after", metavar="B")
    add_reports_option(parser)


def run(args: argparse.Namespace) -> int:
    reports = reports_folder(args)
    before, after = (read_run(find_run(reports, name)) for name in (args.before, args.after))
    print(f"A  {_title(before.info)}\nB  {_title(after.info)}")
    alike = len({(each.info.device.name, each.info.device.clock) for each in (before, after)}) == 1
    if not alike:
        print("The devices or clocks differ, so a difference in time is no regression.")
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
