"""A series made ready for drawing."""

import math
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import numpy as np

from opharness.history.causes import assessed
from opharness.history.detection.steps import Floats, Segment
from opharness.history.detection.timeline import Timeline
from opharness.history.slowdowns import version_changes
from opharness.history.store.digest import SeriesKey
from opharness.history.verdict import Status


@dataclass(frozen=True)
class Mark:
    index: int
    kind: str  # "commit", "accepted", or the version or mode that changed, such as "cann"
    text: str


@dataclass(frozen=True)
class Trend:
    """In the metric's unit, and evened out between cards. Imported points have no interval."""

    key: SeriesKey
    status: Status | None
    dates: tuple[datetime, ...]
    time_us: Floats
    low_us: Floats
    high_us: Floats
    old_code_us: Floats  # what the paired commit would have taken then; NaN with no pair
    segments: tuple[Segment, ...]  # between change points
    reference_us: float | None  # what an open slowdown is measured from
    marks: tuple[Mark, ...]


def trend(timeline: Timeline, key: SeriesKey, status: Status | None) -> Trend:
    (series, assessment), slack = assessed(timeline, key), key.rule.slack
    runs = [timeline.runs[place] for place in series.runs]
    steps = {segment.start for segment in assessment.fit.segments}
    marks = [Mark(first, "accepted", each.reason) for first, each in series.accepted]
    for index, (before, after) in enumerate(pairwise(runs), 1):
        marks += [Mark(index, *change) for change in version_changes(before, after)]
        # A busy project has a new commit every night: only those at a step tell anything.
        if index in steps and after.short_commit not in ("", before.short_commit):
            marks.append(Mark(index, "commit", after.short_commit))
    old, new = series.points["paired"][:, :, 0].T
    old_share = np.divide(
        old, new, out=np.full(len(old), np.nan), where=series.points["processes"] > 0
    )
    even = np.exp(-series.card_offsets)
    return Trend(
        key,
        status,
        tuple(run.started for run in runs),
        series.points["time_us"] * even - slack,
        series.points["low_us"] * even - slack,
        series.points["high_us"] * even - slack,
        series.points["time_us"] * even * old_share - slack,
        assessment.fit.segments,
        math.exp(assessment.rise.before) - slack if assessment.rise else None,
        tuple(sorted(marks, key=lambda mark: mark.index)),
    )
