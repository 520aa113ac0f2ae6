"""`opharness compare` for two commits that no stored runs speak for: it times them in turns."""

import math
from collections import Counter
from pathlib import Path

from opharness import git
from opharness.machine.target import DeviceName
from opharness.metrics import COSTS, rule
from opharness.runner.other_commit import named_commit
from opharness.runner.pairing import Contest, forget_if_old_is_wrong, reading_of, time_in_turns
from opharness.runner.planning import Plan
from opharness.runner.project import Options, Project
from opharness.wording import aligned, counted, duration


def compare_commits(root: Path, device: DeviceName, before: str, after: str) -> int:
    for side, commit in zip("AB", (before, after), strict=True):
        print(f"{side}  commit {git.short(commit)} {git.subject(root, commit)}", flush=True)
    with (
        Project(root, Options(device)) as home,
        named_commit(home, before) as old,
        named_commit(home, after) as new,
    ):
        print(f"Timed in turns on {home.info.name}, {home.info.clock} clock", flush=True)
        contests, notes = [], []
        for suite, case in Plan(new.project).every_benchmark():
            result = new.runner.run(suite, case)
            if result.timing:
                contests.append(Contest(suite, case, result.timing.samples))
            else:
                notes.append(f"{result.op} {case.id}: {result.outcome.replace('_', ' ')} in B")
        time_in_turns(old, new.runner, contests)
        for one in contests:
            forget_if_old_is_wrong(old, one)
    rows = [row for one in contests if (row := _row(one, notes))]
    if rows:
        print("", *aligned([["op", "case", "A", "B", "change"], *rows], right=[2, 3, 4]), sep="\n")
    totals = (
        f"{count:,} {label}" for label, count in Counter(row[5] for row in rows).items() if label
    )
    print(
        "",
        *dict.fromkeys(notes),
        ", ".join([f"{counted(len(rows), 'case')} in both", *totals]),
        sep="\n",
    )
    return 0


def _row(one: Contest, notes: list[str]) -> list[str]:
    pair = one.pair
    assert pair is not None
    if pair.trouble:
        notes.append(f"{one.suite.op.name} was not timed in A. {pair.trouble}")
        return []
    reading = reading_of(one)
    is_plain = reading == "same" or -one.suite.timing.threshold < pair.change < 0
    counts = (each for each in COSTS if each != "host" and pair.old.get(each) != pair.new.get(each))
    return [
        one.suite.op.name,
        one.case.id,
        *(duration(side["time"]) for side in (pair.old, pair.new)),
        f"{math.expm1(pair.change):+.1%}",
        "" if is_plain else reading,
        ", ".join(rule(each).from_to(pair.old[each], pair.new[each]) for each in counts),
    ]
