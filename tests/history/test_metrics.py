"""Host time, synchronises, launches and peak memory."""

import json

import numpy as np
import pytest

import opharness
from tests.history.nights import ADD, CARD, MODEL, Nights, timed

USUAL = {"least_host_us": 40, "syncs": 0, "launches": 2, "peak_memory_bytes": 128 << 10}
WORSE = {
    "host": ({"least_host_us": 5000}, "host time 40 µs → 5 ms"),
    "syncs": ({"syncs": 1}, "synchronises 0 → 1"),
    "launches": ({"launches": 3}, "launches 2 → 3"),
    "memory": ({"peak_memory_bytes": 256 << 20}, "peak memory 128 KiB → 256 MiB"),
}


def night(nights, changes=(), again=None, **info):
    def results(changes):
        return [timed(100, device=nights.device, control_us=10, **USUAL | dict(changes))]

    settings = {"gate": True} | info.pop("settings", {})
    repeats = again is not None and (lambda: results(again))
    return nights.run(results(changes), repeats, settings=settings, **info)


@pytest.mark.parametrize("device", [MODEL, CARD], ids=["model", "card"])
@pytest.mark.parametrize("metric", WORSE)
def test_each_fails_the_gate_until_it_is_accepted(reports, command, device, metric):
    nights, (worse, text) = Nights(reports, device), WORSE[metric]
    baseline = night(nights, commit="a") and nights.path
    assert night(nights, worse, again={}).slowdowns == ()
    for _ in range(2):
        verdict = night(nights, worse, commit="a")
        assert verdict.exit_status == 1 and text in verdict.lines()[1]
    (record,) = json.loads(command("regressions", "--json")[1])
    assert (record["metric"], record["after"]) == (metric, pytest.approx(*worse.values()))
    assert command("accept", ADD, "--reason", "needed")[0] == 0
    assert night(nights, worse).exit_status == 0
    assert night(nights, worse, baseline=baseline).exit_status == 0
    assert opharness.load_history(reports)[next(iter(worse))].iloc[-1] == pytest.approx(
        record["after"]
    )


@pytest.mark.parametrize("device", [MODEL, CARD], ids=["model", "card"])
def test_a_hosts_noise_and_an_allocators_rounding_raise_no_alarm(reports, device):
    nights, rng = Nights(reports, device), np.random.default_rng(6)

    def process():
        host_us = 40 * rng.lognormal(0, 0.15) + 3000 * (rng.random() < 0.1)
        noise = {"least_host_us": host_us, "peak_memory_bytes": int(rng.integers(1 << 17, 1 << 20))}
        return [timed(100, device=device, control_us=10, **USUAL | noise)]

    assert not any(nights.run(process(), process).slowdowns for _ in range(25))


def test_a_suite_can_allow_more(nights):
    night(nights)
    allowed = {"thresholds": {f"{ADD} [launches] big": 1.0}}
    assert night(nights, {"launches": 4}, settings=allowed).slowdowns == ()
    assert night(nights, {"launches": 6}, settings=allowed).slowdowns


def test_the_memory_that_the_first_release_recorded_is_no_reference(nights):
    path = nights.record([timed(100, peak_memory_bytes=0)])
    record = json.loads((path / "results.jsonl").read_text())
    new = ("least_host_us", "syncs", "launches")
    old = {name: value for name, value in record.items() if name not in new}
    (path / "results.jsonl").write_text(json.dumps(old) + "\n")
    assert night(nights, WORSE["memory"][0]).slowdowns == ()


def test_a_looser_threshold_closes_no_slowdown_of_another_metric(nights):
    for launches in (4, 5):
        nights.run([timed(100, launches=launches)])
    looser = {"thresholds": {f"{ADD} [launches]": 1.0}}
    (slowdown,) = nights.run([timed(100, launches=5)], settings=looser).slowdowns
    assert slowdown.key.metric == "launches"


@pytest.mark.parametrize("controls, status", [((12, 74, 11, 13), 1), ((70, 74, 72, 76), 0)])
def test_load_excuses_host_time_only_if_every_process_felt_it(reports, controls, status):
    def process(host_us, control_us):
        costs = USUAL | {"least_host_us": host_us}
        return [timed(100, device=MODEL, control_us=control_us, **costs)]

    nights, repeats = Nights(reports, MODEL), zip((5310, 5250, 5440, 5340), controls, strict=True)
    for host_us, control_us in ((220, 19), (230, 13)):
        nights.record(process(host_us, control_us))
    verdict = nights.run(
        process(5320, controls[0]), lambda: process(*next(repeats)), settings={"gate": True}
    )
    assert verdict.exit_status == status
