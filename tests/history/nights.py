"""Makes up nightly runs, through the same calls as the plugin."""

import math
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from opharness.history import judge, pairings, suspects
from opharness.history.open_items import open_items
from opharness.history.store.files import append_lines
from opharness.history.store.records import (
    REMEASUREMENTS,
    RESULTS,
    RunInfo,
    run_id,
    to_record,
    write_info,
)
from opharness.results import DeviceInfo, Pair, Result, Timing

FIRST_NIGHT = datetime(2025, 3, 1, 2, tzinfo=timezone.utc)
CARD = DeviceInfo("npu", "Ascend910B4", "device", 20, 40, 1, 1, (("cann", "8.2"),))
MODEL = replace(CARD, kind="sim", name="simulated Ascend910B4", clock="model")
WALL = replace(CARD, kind="cpu", name="cpu", clock="wall")
ADD = "npu::add"


def checked(case, outcome="passed", op=ADD, device=CARD, **more):
    kind = more.pop("kind", "correctness")
    where = (device.name, device.simulated, device.clock)
    return Result(op, case, kind, outcome, "float16", 8, *where, **more)


def timed(time_us, case="big", op=ADD, device=CARD, width=0.004, card=None, **more):
    timing = Timing(time_us, time_us * (1 - width), time_us * (1 + width), 30, **more)
    return checked(case, op=op, device=device, kind="benchmark", timing=timing, card=card)


class Nights:
    def __init__(self, reports, device=CARD):
        self.reports, self.device, self.count = reports, device, 0
        self.rounds = 0

    def record(self, results, **info):
        started = info.pop("started", FIRST_NIGHT + timedelta(days=self.count))
        usual = {
            "device": self.device,
            "status": "complete",
            "commit": f"{self.count:09d}abc",
            "planned": len(results),
            "ops": tuple(sorted({result.op for result in results})),
            "settings": {"sweep": "default", "seed": 0} | info.pop("settings", {}),
        }
        run = RunInfo(run_id(started, info.pop("tag", f"{self.count}")), started, **usual | info)
        self.count += 1
        self.path = self.reports / "runs" / run.id
        self.path.mkdir(parents=True)
        append_lines(self.path / RESULTS, (to_record(result) for result in results))
        write_info(self.path, run)
        return self.path

    def run(self, results, again=None, baseline=None, pair=None, **info):
        """A night with its verdict.

        `again()` gives the results of a fresh process, and `pair(commit, result)` a Pair.
        """
        path = self.record(results, **info)
        self.rounds = 0
        while cases := suspects(self.reports, path, baseline):
            self.rounds += 1
            fresh = [
                each for each in (again() if again else results) if (each.op, each.case) in cases
            ]
            append_lines(path / REMEASUREMENTS, (to_record(each) for each in fresh))
        self.paired = pairings(self.reports, path, baseline) if pair else {}
        for one in results:
            if commit := self.paired.get((one.op, one.case)):
                paired = replace(one, timing=None, pair=pair(commit, one))
                append_lines(path / REMEASUREMENTS, [to_record(paired)])
        return judge(self.reports, path, baseline)

    def time(self, time_us, **info):
        return self.run([timed(time_us, device=self.device)], **info)

    def past(self, times):
        for time_us in times:
            self.record([timed(time_us, device=self.device)])

    def open(self):
        return open_items(self.reports).slowdowns


class Nightly(Nights):
    """Each commit has a cost, and each night a machine that multiplies it."""

    def __init__(self, reports, device=CARD):
        super().__init__(reports, device)
        self.costs, self.broken = {}, set()

    def night(self, commit, cost=100, machine=1.0, gate=True, more=(), against=None, **info):
        dirty, outside = info.get("dirty", False), info.pop("outside", "")
        device = info.get("device", self.device)
        if not dirty:
            self.costs[commit] = cost

        def pair(old, _):
            if old in self.broken:
                return Pair(old, "It does not build.")
            times = ({"time": one * machine} for one in (self.costs[old], cost))
            return Pair(old, "", 6, math.log(cost / self.costs[old]), 0.002, *times)

        result = replace(timed(cost * machine, device=device), outside=outside)
        settings = {"gate": gate, "against": against}
        return self.run(
            [result, *more], pair=gate and pair, commit=commit, settings=settings, **info
        )

    @property
    def partner(self):
        return self.paired.get((ADD, "big"))


def causes(verdict):
    return verdict.exit_status, [one.cause for one in verdict.slowdowns]


def ops_with(verdict, status):
    return tuple(each.op for each in verdict.ops if status in each.statuses)


def statuses(verdict, op=ADD):
    return [change.status for each in verdict.ops if each.op == op for change in each.changes]
