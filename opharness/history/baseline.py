"""A baseline has no history, so what was accepted since is written into its values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opharness.history.store.acceptances import Acceptance
from opharness.history.store.digest import Digest, series_id
from opharness.metrics import COSTS, METRICS


def with_acceptances(
    baseline: Digest, now: Digest, accepted: Sequence[Acceptance]
) -> tuple[Digest, Digest]:
    """The baseline at each accepted level, and tonight's pairs with its commit less that change."""
    old, new = baseline.points.copy(), now.points.copy()
    old["unfit"] = old["paired_with"] = old["processes"] = 0  # the user has chosen it
    workloads = dict(new[["series", "workload"]].tolist())  # in case it was renamed
    commits = np.array(now.header.paired_with)[new["paired_with"]]
    for one in accepted:
        if one.lost or one.normal_from <= baseline.info.started:
            continue
        series, metric, level = series_id(one.key), one.key.metric, one.time_us or 0
        own = (old["workload"] == (workloads.get(series) or -1)) | (old["series"] == series)
        is_paired = one.paired_with == baseline.info.commit
        pairs = (new["series"] == series) & (commits == baseline.info.commit) & is_paired
        old["code"][own] *= is_paired  # else no pair could tell how much of a change was accepted
        if metric != "time":
            costs, before = (
                old["costs"][:, COSTS.index(metric)],
                new["paired"][:, 0, METRICS.index(metric)],
            )
            costs[own], before[pairs] = np.fmax(costs[own], level), np.maximum(before[pairs], level)
            continue
        # A pair's own times are those of one night's machine.
        was = baseline.points[own]
        ratio = np.fmax(level / was["time_us"] if level and not is_paired else 1 + one.change, 1)
        for name in ("time_us", "low_us", "high_us"):
            old[name][own] = was[name] * ratio
        new["change"][pairs] = now.points["change"][pairs] - np.log1p(max(one.change, 0))
    return replace(baseline, points=old), replace(now, points=new)
