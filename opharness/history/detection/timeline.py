"""The runs' points, regrouped by series."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opharness.history.detection.card_offsets import card_offsets, moves_between
from opharness.history.detection.renames import present_names
from opharness.history.detection.steps import Floats, Ints
from opharness.history.store.acceptances import Acceptance
from opharness.history.store.digest import POINT, Entry, Rows, SeriesKey, series_id
from opharness.history.store.records import DEFAULT_THRESHOLD, RunInfo

_SERIES_FOR_CARDS = 512  # enough to tell cards apart, at a cost that stops growing


@dataclass(frozen=True)
class Series:
    key: SeriesKey
    points: Rows  # oldest first
    runs: Ints  # each point's place in Timeline.runs
    card_offsets: Floats  # of each point's card, in log time
    accepted: tuple[tuple[int, Acceptance], ...]  # with the first point that each covers
    threshold: float

    def until(self, end: int) -> "Series":
        """As it was when it had that many points."""
        accepted = tuple(one for one in self.accepted if one[0] < end)
        points, runs, offsets = self.points[:end], self.runs[:end], self.card_offsets[:end]
        return Series(self.key, points, runs, offsets, accepted, self.threshold)


class Timeline:
    def __init__(
        self,
        entries: Sequence[Entry],
        keys: Mapping[int, SeriesKey],
        acceptances: Sequence[Acceptance] = (),
    ) -> None:
        self.runs: tuple[RunInfo, ...] = tuple(entry.info for entry in entries)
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
        cursor = ends - counts
        as_bytes = f"V{POINT.itemsize}"  # moved whole, not field by field
        for place, (entry, row) in enumerate(zip(entries, rows, strict=True)):
            names = [(entry.info.device.name, card) for card in entry.header.cards]
            numbers = np.array([cards.setdefault(name, len(cards)) for name in names], np.int32)
            points = entry.points.copy()
            points["card"] = numbers[points["card"]]
            self._points.view(as_bytes)[cursor[row]] = points.view(as_bytes)
            self._runs[cursor[row]] = place
            cursor[row] += 1
        self.cards = tuple(card for _, card in cards)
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
        return sorted(self._keys[id_] for id_ in self._spans)

    def points(self, key: SeriesKey) -> tuple[Rows, Ints]:
        """A series' points, and the place in `runs` of each."""
        span = self._spans.get(self._id(key), slice(0))
        return self._points[span], self._runs[span]

    def series(self, key: SeriesKey) -> Series:
        points, runs = self.points(key)
        accepted = []
        for each in self._acceptances.get(self._id(key), ()):
            first = bisect_left(runs, each.normal_from, key=lambda run: self.runs[run].started)
            if first < len(runs):
                accepted.append((first, each))
        offsets = self._card_offsets[points["card"]] * (key.clock != "model")
        threshold = float(points["threshold"][-1])
        if math.isnan(threshold):  # from a CSV
            threshold = self._thresholds.get(key.op, DEFAULT_THRESHOLD)
        return Series(key, points, runs, offsets, tuple(accepted), threshold)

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
        keys = keys[:: 1 + len(keys) // _SERIES_FOR_CARDS]
        tracks = [self.points(key) for key in keys]
        # Cards seen on one past night only, as on throwaway hosts, are plain noise: one node.
        first = np.full(len(self.cards), len(self.runs))
        last = np.zeros(len(self.cards), np.intp)
        for points, runs in tracks:
            np.minimum.at(first, points["card"], runs)
            np.maximum.at(last, points["card"], runs)
        recent = [runs[-1] for _, runs in tracks]
        own = (first < last) | np.isin(last, recent)
        nodes = np.where(own, np.cumsum(own), 0)
        cases = Counter(key.op for key in keys)  # each op has one vote
        moves = []
        for key, (points, _) in zip(keys, tracks, strict=True):
            node = nodes[points["card"]]
            at, change = moves_between(node, np.log(points["time_us"]), points["repeats"] > 0)
            moves.append((node[at - 1], node[at], change, np.full(len(at), 1 / cases[key.op])))
        before, after, change, weight = map(np.concatenate, zip(*moves, strict=True))
        offsets = card_offsets(before, after, change, weight, int(own.sum()) + 1)[nodes]
        centred: Floats = offsets - np.median(offsets)
        return centred
