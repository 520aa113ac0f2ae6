"""Seeded sequences of runs, edits, shards and kills, held to a plain model of the judge's rules.

The model keeps its state as things happen. The judge has only the records.
"""

import random
from dataclasses import dataclass, field, replace
from datetime import timedelta

import pytest

from opharness.history import judge
from opharness.history.importing.csv_table import Dialect
from opharness.history.importing.paths import import_paths
from opharness.history.open_items import accept
from opharness.history.store.records import NO_DEVICE
from tests.history.nights import FIRST_NIGHT, MODEL, Nights, checked, timed

OPS = ("npu::a", "npu::b", "npu::c")
REFUSED = ("unsupported", "skipped")


def nameless(case):
    return "bench" if case.startswith("bench") else case


@dataclass
class Op:
    """An op's code and suite as they are now, and what runs have seen of it."""

    name: str
    exists: bool = True
    outcomes: dict = field(default_factory=lambda: dict.fromkeys("wxyz", "passed"))
    time_us: float = 100
    timed: bool = True
    size_name: str = "M"

    was_there: bool = False
    missing: bool = False
    passed: set = field(default_factory=set)
    broken: set = field(default_factory=set)
    lost: set = field(default_factory=set)
    best_us: float = 0
    last_us: float = 0

    def results(self):
        own = {"op": self.name, "device": MODEL}
        case = f"bench-float16-{self.size_name}8-cghj"
        bench = timed(self.time_us, case, **own)
        if not self.timed:
            bench = checked(case, "xfailed", kind="benchmark", **own)
        cases = [checked(name, outcome, **own) for name, outcome in self.outcomes.items()]
        sound = checked("sound", **own)
        return [sound, *cases, replace(bench, sizes=f"{self.size_name}=8")] * self.exists

    def edit(self, rng):
        case = rng.choice("wxyz")
        match rng.choice(["break", "mend", "mend", "remove", "time", "rename", "xfail", "vanish"]):
            case "break":
                self.outcomes[case] = rng.choice(["failed", "unsupported", "skipped", "xfailed"])
            case "mend":
                self.outcomes = dict.fromkeys("wxyz", "passed")
                self.exists = self.timed = True
                self.time_us = self.best_us or 100
            case "remove":
                self.outcomes.pop(case, None)
            case "time":
                self.time_us *= rng.choice([0.5, 2])
            case "rename":
                self.size_name = rng.choice("MNK")
            case "xfail":
                self.timed = False
            case "vanish":
                self.exists = False

    def see(self, results, whole):
        own = {nameless(one.case): one for one in results if one.op == self.name}
        for case, result in own.items():
            if result.outcome == "passed":
                self.passed.add(case)
                self.lost.discard(case)
            elif case in self.passed and (result.outcome in REFUSED or result.kind == "benchmark"):
                self.lost.add(case)
            if result.outcome == "failed":
                self.broken.add(case)
            else:
                self.broken.discard(case)
            if result.timing:
                self.last_us = result.timing.time_us
                self.best_us = min(self.best_us or self.last_us, self.last_us)
        if whole:
            self.lost |= (self.broken & self.passed) - own.keys()
            self.missing = self.was_there and not own
            self.was_there |= bool(own)
        elif own:
            self.missing = False

    @property
    def slow(self):
        return self.last_us > self.best_us

    def accept(self):
        self.passed -= self.passed if self.missing else self.lost
        self.was_there &= not self.missing
        self.lost, self.missing, self.best_us = set(), False, self.last_us


def play(rng, reports, ops, night):
    """One night. Gives its verdict, the results that it kept, and what kind of night it was."""
    nights = Nights(reports, MODEL)
    nights.count = night
    results = [one for op in ops for one in op.results()]
    info = {"settings": {"gate": True}, "ops": tuple(op.name for op in ops if op.exists)}
    kind = rng.choice(["whole", "whole", "shards", "some", "killed", "dead", "lone shard"])
    if kind == "some":
        results = [one for one in results if one.case == "sound" or rng.random() < 0.5]
        info["partial"] = True
    elif kind == "killed":
        info |= {"status": "running", "planned": len(results)}
        results = results[: rng.randint(0, len(results))]
    elif kind == "dead":
        results, info = [], {"device": NO_DEVICE, "status": "interrupted", "errors": ("no load",)}
    if "shard" not in kind:
        return nights.run(results, **info), results, kind
    halves = {1: results[::2], 2: results[1::2]}
    if kind == "lone shard":
        del halves[2]
        results = halves[1]
    started = FIRST_NIGHT + timedelta(days=night)
    for index in rng.sample(list(halves), len(halves)):
        nights.run(halves[index], shard=(index, 2), started=started, commit=f"c{night}", **info)
    (path,) = import_paths(reports, [reports], Dialect()).changed
    return judge(reports, path), results, kind


@pytest.mark.parametrize("seed", range(8))
def test_the_judge_keeps_to_the_rules(reports, seed):
    rng, ops = random.Random(seed), [Op(name) for name in OPS]
    for night in range(25):
        for _ in range(rng.choice([0, 1, 1, 2])):
            rng.choice(ops).edit(rng)
        verdict, results, kind = play(rng, reports, ops, night)
        whole = kind in ("whole", "shards")
        for op in ops:
            op.see(results, whole)

        ran = {(one.op, nameless(one.case)) for one in results}
        lost = {(op.name, case) for op in ops if not op.missing for case in op.lost}
        lost = lost | {(op.name, "") for op in ops if op.missing} if whole else lost & ran
        assert {(one.op, nameless(one.case)) for one in verdict.losses} == lost, (night, kind)
        benched = {one.op for one in results if one.timing}
        slow = {op.name for op in ops if op.slow and (whole or op.name in benched)}
        found = {one.key.op for one in verdict.slowdowns}
        assert slow <= found <= {op.name for op in ops if op.slow}, (night, kind)
        unsound = kind in ("killed", "dead", "lone shard") or not results
        fails = unsound or lost or found or any(one.outcome == "failed" for one in results)
        assert verdict.exit_status == bool(fails) == (verdict.tone == "bad"), (night, kind)

        for op in ops:
            if (op.lost or op.missing or op.slow) and rng.random() < 0.25:
                accept(reports, op.name, "agreed")
                op.accept()
