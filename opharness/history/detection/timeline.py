"""The runs' points, regrouped by series."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from opharness.history.detection.card_offsets import fit_cards
from opharness.history.detection.crowd import Crowd
from opharness.history.detection.metric_points import metric_points
from opharness.history.detection.renames import present_names
from opharness.history.detection.series import Series, less_accepted
from opharness.history.detection.steps import Floats, Ints
from opharness.history.store.acceptances import Acceptance
from opharness.history.store.digest import Entry, SeriesKey, series_id
from opharness.history.store.kernel_work import KernelWork
from opharness.history.store.points import POINT, Rows, Unfit
from opharness.history.store.records import RunInfo
from opharness.metrics import COSTS

_SAMPLE = 512  # series: enough to tell what cards and machines do, at a cost that stops growing
_MOVED = 0.6  # of the usual threshold


class Timeline:
    """Timings that may not be a reference are left out, once a later run has been made."""

    def __init__(
        self,
        entries: Sequence[Entry],
        keys: Mapping[int, SeriesKey],
        acceptances: Sequence[Acceptance] = (),
    ) -> None:
        self.runs: tuple[RunInfo, ...] = tuple(entry.info for entry in entries)
        self.work = [KernelWork(entry.folder) for entry in entries]
        ids = np.array(sorted(keys), np.int64)
        rows = [np.searchsorted(ids, entry.points["series"]) for entry in entries]
        present = present_names(entries, rows, len(ids))
        rows = [present[row] for row in rows]
        self._renamed: dict[int, int] = dict(zip(ids.tolist(), ids[present].tolist(), strict=True))
        counts = np.zeros(len(ids), np.intp)
        for row in rows:
            counts[row] += 1
        ends = np.cumsum(counts)
        self._spans = {
            id_: slice(end - count, end)
            for id_, end, count in zip(ids.tolist(), ends.tolist(), counts.tolist(), strict=True)
            if count
        }
        self._keys = keys
        self._points = np.zeros(counts.sum(), POINT)
        self._runs = np.zeros(counts.sum(), np.intp)
        cards: dict[tuple[str, str | None], int] = {}
        commits = {"": 0}
        self.run_commits = np.array(
            [commits.setdefault(run.commit or "", len(commits)) for run in self.runs], np.intp
        )
        cursor = ends - counts
        as_bytes = f"V{POINT.itemsize}"  # moved whole, not field by field
        for place, (entry, row) in enumerate(zip(entries, rows, strict=True)):
            names = [(entry.info.device.name, card) for card in entry.header.cards]
            numbers = np.array([cards.setdefault(name, len(cards)) for name in names], np.int32)
            points = entry.points.copy()
            points["card"] = numbers[points["card"]]
            paired = [commits.setdefault(one, len(commits)) for one in entry.header.paired_with]
            points["paired_with"] = np.array(paired, np.int32)[points["paired_with"]]
            self._points.view(as_bytes)[cursor[row]] = points.view(as_bytes)
            self._runs[cursor[row]] = place
            cursor[row] += 1
        self.cards = tuple(card for _, card in cards)
        self.commits = tuple(commits)
        self._crowds: dict[tuple[object, ...], Crowd] = {}
        self._acceptances = defaultdict(list)
        for acceptance in acceptances:
            if not acceptance.lost:
                self._acceptances[self._id(acceptance.key)].append(acceptance)

    def _id(self, key: SeriesKey) -> int:
        return self._renamed.get(series_id(key), 0)

    def last_on(self, run: RunInfo) -> RunInfo:
        """The last run on the same kind of device."""
        return next(one for one in reversed(self.runs) if one.shares_device(run))

    @cached_property
    def keys(self) -> list[SeriesKey]:
        """Of each case's time."""
        return [key for key in self.every_key if len(self.points(key)[1])]

    @cached_property
    def every_key(self) -> list[SeriesKey]:
        return sorted(self._keys[id_] for id_ in self._spans)

    def recorded(self, key: SeriesKey) -> tuple[Rows, Ints]:
        """All of a case's points, and the place in `runs` of each."""
        span = self._spans.get(self._id(key), slice(0))
        return self._points[span], self._runs[span]

    def points(self, key: SeriesKey) -> tuple[Rows, Ints]:
        """Those that count, for the key's metric."""
        points, runs = self.recorded(key)
        if points["unfit"].any():
            kept = self._counting(key, points["unfit"], runs)
            points, runs = points[kept], runs[kept]
        if key.metric == "time" or not len(runs):
            return points, runs
        return metric_points(
            points, runs, key, [self._threshold(key, run) for run in runs.tolist()]
        )

    def _counting(self, key: SeriesKey, unfit: Ints, runs: Ints) -> NDArray[np.bool_]:
        fit: NDArray[np.bool_] = unfit == 0
        last = self.runs[runs[-1]]
        is_current = unfit[-1] == Unfit.FAILED or last is self.last_on(last)
        if is_current and not fit.any():  # an op that is in no commit yet has nothing better
            return ~fit
        accepted = {one.normal_from for one in self._acceptances.get(self._id(key), ())}
        for place in np.flatnonzero(~fit) if accepted else ():
            fit[place] = self.runs[runs[place]].started in accepted
        fit[-1] |= is_current
        return fit

    def metrics_that_moved(self, key: SeriesKey) -> list[SeriesKey]:
        """The key of a case's time, and of each other metric that is worth assessing."""
        points, runs = self.points(key)
        keys, known = [key], ~np.isnan(points["costs"][-1, :, 0])
        for place in np.flatnonzero(known).tolist():
            other = key._replace(metric=COSTS[place])
            paired = points["paired"][points["processes"] > 0][-1:, :, 1 + place].ravel()
            values = np.concatenate([points["costs"][:, place, 0], paired]) + other.rule.slack
            ends = np.fmin.reduce(values), np.fmax.reduce(values)
            least = min(self._threshold(other, int(runs[-1])), other.rule.threshold)
            keys += [other] * bool(ends[1] / ends[0] > 1 + least * 0.99)
        return keys

    def models(self, key: SeriesKey) -> list[str]:
        """The versions of the modelled clock that timed a case, the latest last."""
        if (key.clock, key.metric) != ("model", "time") or not self._has_many_models:
            return []
        return list(dict.fromkeys(self._models[self.points(key)[1]].tolist()[::-1]))[::-1]

    def old_model(self, series: Series) -> str | None:
        """Its model, if the device has since had another."""
        if not self.models(series.key):
            return None
        run, own = self.runs[series.runs[-1]], str(self._models[series.runs[-1]])
        models = (one.model for one in reversed(self.runs) if one.model and one.shares_device(run))
        return None if next(models, own) == own else own

    def series(self, key: SeriesKey, model: str | None = None) -> Series:
        """Each version of the modelled clock has its own times. By default, the latest's."""
        points, runs = self.points(key)
        own = np.ones(len(runs), bool)
        if models := self.models(key):
            own = self._models[runs] == (model or models[-1])
        accepted = []
        for each in self._acceptances.get(self._id(key), ()):
            first = bisect_left(runs, each.normal_from, key=lambda run: self.runs[run].started)
            if first < len(runs) and own[first] and each.key.metric == key.metric:
                accepted.append((int(own[:first].sum()), each))
        if models:
            points, runs = points[own], runs[own]
        is_measured = key.clock != "model" and key.metric == "time"
        offsets = self._card_offsets[points["card"]] * is_measured
        threshold = float(points["threshold"][-1]) if len(points) else math.nan
        if math.isnan(threshold):  # from a CSV
            threshold = self._thresholds.get(key.op, key.rule.threshold)
        if accepted:
            points = less_accepted(points, max(first for first, _ in accepted))
        return Series(key, points, runs, offsets, tuple(accepted), threshold)

    def shift(self, series: Series, since: int, size: float) -> int | None:
        """The point at which unrelated series rose together, if this one's rise is part of that."""
        key = series.key
        if key[2:] not in self._crowds:
            keys = [one._replace(metric=key.metric) for one in self.keys if one[2:5] == key[2:5]]
            by_op = defaultdict(list)
            for one in keys:
                by_op[one.op].append(one)
            most = max(_SAMPLE // len(by_op), 1)
            sample = (
                self.series(one) for own in by_op.values() for one in own[:: -(-len(own) // most)]
            )
            tracks = [(one.key.op, one.runs, one.logs) for one in sample if len(one.runs)]
            self._crowds[key[2:]] = Crowd(tracks, len(self.runs), _MOVED * key.rule.threshold)
        return self._crowds[key[2:]].shift(key.op, series.runs, series.logs, since, size)

    def _threshold(self, key: SeriesKey, run: int) -> float:
        return self.runs[run].threshold(key.op, key.case, key.metric)

    @cached_property
    def _models(self) -> NDArray[np.str_]:
        """Of each run. A CSV names none, so it is taken for that of the next run."""
        known = [run.model for run in self.runs if run.model] or [""]
        before = np.cumsum([0, *(bool(run.model) for run in self.runs)])[:-1]
        return np.asarray(np.array(known)[np.minimum(before, len(known) - 1)])

    @cached_property
    def _has_many_models(self) -> bool:
        return len(set(self._models.tolist())) > 1

    @cached_property
    def _thresholds(self) -> dict[str, float]:
        """As each op's suite stood when it was last seen."""
        latest = {}
        for run in self.runs:
            latest.update(dict.fromkeys(run.settings.get("thresholds", ()), run))
            if not run.partial:
                latest.update(dict.fromkeys(run.ops, run))
        return {op: run.threshold(op) for op, run in latest.items()}

    @cached_property
    def _card_offsets(self) -> Floats:
        keys = [key for key in self.keys if key.clock != "model"]
        if not keys or len(set(self.cards)) < 2:
            return np.zeros(len(self.cards))
        keys = keys[:: 1 + len(keys) // _SAMPLE]
        return fit_cards([(key.op, *self.points(key)) for key in keys], len(self.cards))
