"""Keeps a series whole when a size or a suite file is renamed, which changes its case's id."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from opharness.history.detection.steps import Ints
from opharness.history.store.digest import Entry


def present_names(entries: Sequence[Entry], rows: Sequence[Ints], count: int) -> Ints:
    """For each of `count` series, the one that it goes on as. `rows` has each run's series.

    Series with one workload are one, unless a run has both: two suites may time the same call.
    """
    workloads, last = np.zeros(count, np.int64), np.zeros(count, np.intp)
    for place, (entry, row) in enumerate(zip(entries, rows, strict=True)):
        told = entry.points["workload"] != 0
        workloads[row[told]], last[row] = entry.points["workload"][told], place
    groups = defaultdict(list)
    for series in np.argsort(-last, kind="stable").tolist():
        groups[int(workloads[series])].append(series)
    alike = [group for workload, group in groups.items() if workload and len(group) > 1]
    runs: dict[int, set[int]] = {series: set() for group in alike for series in group}
    wanted = np.isin(np.arange(count), list(runs))
    for place, row in enumerate(rows):
        for series in row[wanted[row]].tolist():
            runs[series].add(place)
    present = np.arange(count)
    for group in alike:
        heirs: list[int] = []  # newest first
        for series in group:
            heir = next((one for one in heirs if runs[one].isdisjoint(runs[series])), series)
            heirs += [series] * (heir == series)
            runs[heir] |= runs[series]
            present[series] = heir
    return present
