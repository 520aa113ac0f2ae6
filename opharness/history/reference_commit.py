"""The commit that a series is paired with. It stays, so that small steps add up."""

import numpy as np

from opharness.history.detection.pairs import Reading, reading
from opharness.history.detection.policy import assess, log_limit
from opharness.history.detection.series import Series
from opharness.history.detection.timeline import Timeline
from opharness.history.store.digest import SeriesKey
from opharness.history.store.points import Unfit
from opharness.metrics import COSTS

_PATIENCE = 3  # nights for which a commit that cannot be timed is tried again


def commit_to_pair(timeline: Timeline, key: SeriesKey) -> str | None:
    """For the last run. None if there is no other code to time, or no need to."""
    series = timeline.series(key)
    points, now = series.points, timeline.runs[series.runs[-1]]
    if len(timeline.models(key)) > 1 and (commit := _before_the_model(timeline, series)):
        return commit
    place = reference_point(timeline, series)
    if place is None:
        is_new = len(points) == 1 and points["unfit"][-1] & Unfit.UNCOMMITTED
        return now.commit if is_new and not points["outside"][-1] else None
    if points["code"][place] and (
        key.clock == "model" or points["code"][place] == points["code"][-1]
    ):
        return None
    return timeline.runs[int(series.runs[place])].commit


def _before_the_model(timeline: Timeline, series: Series) -> str | None:
    """The last commit that the old model timed, until the new one has timed it too.

    Not the reference: what the old model let pass, or had open, is no slowdown of tonight's.
    """
    points, runs = timeline.points(series.key)
    own, old = series.points, np.flatnonzero((runs < series.runs[0]) & (points["code"] != 0))
    if not len(old) or series.origin or points["outside"][old[-1]] != own["outside"][-1]:
        return None
    is_timed = points["code"][old[-1]] in own["code"] or own["processes"][:-1].any()
    is_given_up = np.count_nonzero(own["paired_with"][:-1]) >= _PATIENCE
    return None if is_timed or is_given_up else timeline.runs[runs[old[-1]]].commit


def reference_point(timeline: Timeline, series: Series) -> int | None:
    """The point, before the last, whose commit set the reference level."""
    points, last, origin = series.points, len(series.points) - 1, series.origin
    commits = timeline.run_commits[series.runs]
    # What git does not hold would be the same on both sides, so it must not have changed.
    usable = (commits > 0) & (points["outside"] == points["outside"][-1])
    if not points["unfit"][:last].all():
        usable &= points["code"] != 0
    usable[:origin] = usable[last:] = False
    if not usable.any():
        return None
    nightly = (points["unfit"] & Unfit.AGAINST == 0) & (points["paired_with"] > 0)
    tried = origin + np.flatnonzero(nightly[origin:last])
    timed = tried[points["processes"][tried] > 0]
    in_vain = tried[tried > timed[-1]] if len(timed) else tried
    # A newer commit would have the slowdown too, and so would close it.
    is_open = any(
        read_pair(series, place) == "slower" and not has_recovered(timeline, series, place)
        for place in timed[-1:].tolist()
    )
    if len(in_vain) >= _PATIENCE and not is_open:
        return _by_history(series, usable, int(in_vain[-_PATIENCE]))
    if len(timed) and usable[timed[-1]] and _is_a_gain(timeline, series, int(timed[-1])):
        return int(timed[-1])
    same = np.flatnonzero(usable & np.isin(commits, points["paired_with"][tried[-1:]]))
    return int(same[0]) if len(same) else _by_history(series, usable, 0)


def read_pair(series: Series, place: int) -> Reading | None:
    point = series.points[place]
    if not point["processes"]:
        return None
    measured = float(point["change"]), float(point["error"]), int(point["processes"])
    return reading(*measured, log_limit(series.threshold))


def has_recovered(timeline: Timeline, series: Series, pair: int) -> bool:
    """From what that point's pair showed, where the last point's code has not been paired."""
    points, logs = series.points, series.logs
    is_old_code = (
        points["code"][-1] and timeline.run_commits[series.runs[-1]] == points["paired_with"][pair]
    )
    return bool(is_old_code or logs[-1] < logs[pair] - points["change"][pair] / 2)


def _is_a_gain(timeline: Timeline, series: Series, place: int) -> bool:
    """One that cost nothing else, or the next pair would take that cost for normal."""
    if series.points["unfit"][place] or read_pair(series, place) != "faster":
        return False
    others = (timeline.series(series.key._replace(metric=one)) for one in COSTS)
    return not any(
        read_pair(other, int(at)) == "slower"
        for other in others
        for at in np.flatnonzero(other.runs == series.runs[place])
    )


def _by_history(series: Series, usable: np.ndarray, earliest: int) -> int | None:
    """The first at the reference level, from `earliest` on if that leaves any."""
    past = assess(series.until(len(series.points) - 1))
    end = past.rise.since if past.rise else len(usable)
    places = past.reference.start + np.flatnonzero(usable[past.reference.start : end])
    if not len(places):
        return None
    return int(places[min(int(np.searchsorted(places, earliest)), len(places) - 1)])
