"""Replays a published history run by run, and counts what the detector blames, beside asv.

Give a CSV as `opharness import` takes it. Then 10% steps are put into its calm series, one at a
time, and each is looked for on its third run.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from asv.step_detect import detect_regressions, detect_steps

from opharness.history.causes import state_of
from opharness.history.detection.timeline import Timeline
from opharness.history.importing.csv_table import Dialect
from opharness.history.importing.paths import import_paths
from opharness.history.movements import open_slowdowns
from opharness.history.store.digest import series_id
from opharness.history.store.index import read_index

CALM = 0.03  # no run lies further than this from the series' median
FIRST_STEP = 8  # runs before the earliest step that is put in


def by_asv(timeline, key):
    times = timeline.points(key)[0]["time_us"].tolist()
    return detect_regressions(detect_steps(times), 0.03)[2] is not None


def replay(index):
    """Prints each run at which many alerts open."""
    before, before_asv, totals = set(), set(), Counter()
    print(f"{'run':12}{'asv':>6}{'new':>6}{'shared':>8}{'alone':>7}{'events':>8}")
    for end in range(2, len(index.entries) + 1):
        timeline = Timeline(index.entries[:end], index.keys)
        found = open_slowdowns(timeline)
        new = [one for one in found if one.key not in before]
        asv = {key for key in timeline.keys if by_asv(timeline, key)}
        shared = sum(one.cause in ("shared", "machine") for one in new)
        row = Counter(asv=len(asv - before_asv), new=len(new), shared=shared)
        row.update(alone=len(new) - shared, events=len({one.event for one in new}))
        if len(new) >= 10:
            print(f"{timeline.runs[-1].started:%Y-%m-%d}  {line(row)}")
        totals.update(row)
        before, before_asv = {one.key for one in found}, asv
    print(f"{'in all':12}{line(totals)}")


def line(row):
    return f"{row['asv']:6}{row['new']:6}{row['shared']:8}{row['alone']:7}{row['events']:8}"


def lone_steps(index, count, rng):
    whole, causes = Timeline(index.entries, index.keys), Counter()
    logs = {key: whole.series(key).logs for key in whole.keys}
    calm = [key for key, one in logs.items() if np.abs(one - np.median(one)).max() < CALM]
    for _ in range(count * bool(calm)):
        key = calm[rng.integers(len(calm))]
        start = rng.integers(FIRST_STEP, len(index.entries) - 3)
        entries = list(index.entries[: start + 3])
        for place in range(start, start + 3):
            points = entries[place].points.copy()
            points["time_us"][points["series"] == series_id(key)] *= 1.1
            entries[place] = replace(entries[place], points=points)
        timeline = Timeline(entries, index.keys)
        slowdown = state_of(timeline, key).slowdown
        causes[slowdown.cause if slowdown else "missed"] += 1
        causes["found by asv"] += by_asv(timeline, key)
    print(f"{count} lone steps in {len(calm)} calm series: {dict(causes)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--steps", type=int, default=400)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        import_paths(Path(folder), [args.csv], Dialect(None, None, None))
        index = read_index(Path(folder))
    replay(index)
    lone_steps(index, args.steps, np.random.default_rng(2718))


if __name__ == "__main__":
    main()
