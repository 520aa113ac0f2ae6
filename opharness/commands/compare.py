"""Show two runs side by side."""

import argparse
from collections import Counter
from collections.abc import Iterator

from opharness.commands.options import add_reports_option, reports_folder
from opharness.history import StoredRun, find_run, read_run
from opharness.history.slowdowns import microseconds
from opharness.history.two_runs import TwoRuns, compare, shift
from opharness.history.verdict import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="A", help="a run's folder or id, `previous` or `latest`")
    parser.add_argument("after", metavar="B")
    add_reports_option(parser)


def run(args: argparse.Namespace) -> int:
    reports = reports_folder(args)
    before, after = (read_run(find_run(reports, name)) for name in (args.before, args.after))
    print(f"A  {_title(before)}\nB  {_title(after)}")
    old, new = before.info.device, after.info.device
    alike = (old.name, old.clock) == (new.name, new.clock)
    if not alike:
        print("The devices or clocks differ, so a difference in time is no regression.")
    comparison = compare(before, after)
    rows = list(_rows(comparison, alike))
    if rows:
        table = [("op", "case", "A", "B", "change", ""), *rows]
        widths = [max(len(row[column]) for row in table) for column in range(6)]
        print()
        for row in table:
            cells = (
                f"{cell:{side}{n}}" for cell, side, n in zip(row, "<<>>><", widths, strict=True)
            )
            print("  ".join(cells).rstrip())
    counts = Counter(row[-1] for row in rows if row[-1])
    counts.update({"only in A": comparison.only_before, "only in B": comparison.only_after})
    totals = [f"{count:,} {label}" for label, count in counts.items() if count]
    print("\n" + ", ".join([f"{counted(len(comparison.pairs), 'case')} in both", *totals]))
    return 0


def _title(run: StoredRun) -> str:
    info = run.info
    commit = [f"commit {info.commit[:9]}"] if info.commit else []
    versions = [f"{name} {version}" for name, version in info.device.versions]
    return ", ".join([info.id, info.device.name, f"{info.device.clock} clock", *commit, *versions])


def _rows(comparison: TwoRuns, alike: bool) -> Iterator[tuple[str, ...]]:
    """Every timing, and every outcome that changed."""
    for pair in comparison.pairs:
        name, was, now = (pair.after.op, pair.after.case), pair.before.outcome, pair.after.outcome
        if pair.timings:
            old, new = pair.timings
            label = shift(old, new, pair.threshold) if alike else "same"
            times = (f"{microseconds(each.time_us)} µs" for each in (old, new))
            change = f"{new.time_us / old.time_us - 1:+.1%}"
            yield (*name, *times, change, "" if label == "same" else label)
        elif was != now:
            fixed = "fixed" if (was, now) == ("failed", "passed") else ""
            yield (*name, was, now, "", "newly failing" if now == "failed" else fixed)
