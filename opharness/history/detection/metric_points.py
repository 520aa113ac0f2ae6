"""A case's points with another metric in the place of its time, so that one judge serves all."""

import numpy as np

from opharness.history.detection.steps import Ints
from opharness.history.store.digest import SeriesKey
from opharness.history.store.points import Rows
from opharness.metrics import COSTS, METRICS


def metric_points(
    points: Rows, runs: Ints, key: SeriesKey, thresholds: list[float]
) -> tuple[Rows, Ints]:
    """Each value has its rule's slack added. Runs that did not record it are left out."""
    slack, place = key.rule.slack, COSTS.index(key.metric)
    known = ~np.isnan(points["costs"][:, place, 0])
    points = points[known]
    points["time_us"], points["low_us"], points["high_us"] = points["costs"][:, place].T + slack
    points["control"] = points["host_control"] if key.metric == "host" else np.nan
    points["threshold"], points["sensitivity"] = np.array(thresholds)[known], np.nan
    points["spread"] = points["noisy"] = points["error"] = points["cache"] = 0
    paired = points["paired"][:, :, METRICS.index(key.metric)] + slack
    points["paired"][:, :, 0] = paired
    points["change"] = np.nan_to_num(np.log(paired[:, 1] / paired[:, 0]))
    points["processes"] *= ~np.isnan(paired).any(axis=1)
    return points, runs[known]
