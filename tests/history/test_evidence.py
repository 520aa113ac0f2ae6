"""A run needs evidence to pass, and so does `import --gate`."""

import json
import shutil
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from opharness.check_table import Check
from opharness.history import read_run
from opharness.history.store.records import NO_DEVICE
from opharness.results import Cause, Finding
from tests.history.nights import ADD, MODEL, Nights, checked, statuses, timed

GATE = {"gate": True}
WRONG = (Finding(Check.ACCURACY, "error", "is wrong"),)
ZEROS = (Finding(Check.VACUOUS, "warning", "would pass with zeros", Cause.ZEROS_PASS),)


def ago(hours):
    return datetime.now(timezone.utc) - timedelta(hours=hours)


def summary(reports):
    return (reports / "latest/summary.md").read_text()


def shard(nights, index, results, hours, **info):
    return nights.record(results, shard=(index, 2), started=ago(hours), commit="c", **info)


@pytest.mark.parametrize(
    "results, info, word",
    [
        ([], {}, "No results"),
        ([checked("a")], {"errors": ("suites/b.toml: no such key",)}, "1 error"),
        ([checked("a")], {"status": "running", "planned": 3}, "unfinished, 2 not run"),
        ([checked("a"), checked("b", "not_run")], {}, "1 not run"),
        ([checked("a")], {"planned": 2}, "damaged record"),
        ([checked("a")], {"started": ago(-5)}, "dated in the future"),
        ([checked("a", "unsupported")], {}, "unchecked"),
        ([checked("empty", values="none"), checked("a", "skipped")], {}, "unchecked"),
        ([checked("a", "xfailed"), checked("b", "skipped", findings=ZEROS)], {}, "unchecked"),
        ([checked("a", values="zeros"), checked("b", "skipped", findings=ZEROS)], {}, "unchecked"),
        ([checked("a", values="no_reference")], {"settings": {"strict": True}}, "not compared"),
        ([checked("a")], {"uncovered": ("npu::b",), "settings": {"strict": True}}, "uncovered"),
        ([checked("a", "unsupported")], {"partial": True, "settings": GATE}, "nothing passed"),
    ],
)
def test_every_output_fails_a_run_without_evidence(tmp_path, reports, command, results, info, word):
    elsewhere = Nights(tmp_path / "elsewhere")
    verdict = elsewhere.run(results, **{"started": ago(1)} | info)
    status, output = command("import", elsewhere.path, "--gate")
    assert verdict.exit_status == status == 1
    assert summary(reports).startswith("## ❌")
    page = (reports / "latest/report.html").read_text()
    assert all(word in text for text in (verdict.headline, output, summary(reports), page))


def test_a_first_night_passes_and_says_so(tmp_path, reports, command):
    elsewhere = Nights(tmp_path / "elsewhere")
    for device in (elsewhere.device, MODEL):
        path = elsewhere.record([timed(100, device=device)], device=device, started=ago(1))
        status, output = command("import", path, "--gate")
        assert status == 0 and summary(reports).startswith("## ✅")
        page = (reports / "latest/report.html").read_text()
        assert all(f"first run on {device.name}" in one for one in (output, summary(reports), page))


def test_a_guessed_suite_that_checks_nothing_fails_only_a_gate(nights):
    results, guessed = [checked("a", "unsupported")], (ADD,)
    assert nights.run(results, inferred=guessed).exit_status == 0
    assert nights.run(results, inferred=guessed, settings=GATE).exit_status == 1


def test_an_op_whose_answer_is_always_zeros_passes(nights):
    assert nights.run([checked("a", values="zeros")], settings=GATE).tone == "good"


def test_taking_the_reference_away_fixes_nothing(nights):
    nights.run([checked("a", "failed")])
    assert statuses(nights.run([checked("a", values="no_reference")])) == ["values not compared"]


def test_a_wrong_answer_in_a_remeasurement_fails_and_earns_no_timing(nights, command):
    nights.time(100)
    again = [checked("big", "failed", kind="benchmark", findings=WRONG)]
    verdict = nights.run([timed(160)], lambda: again)
    assert (statuses(verdict), verdict.exit_status, verdict.series) == (["newly failing"], 1, ())
    command("report")
    assert "is wrong" in (nights.path / "summary.md").read_text()


@pytest.mark.parametrize(
    "old", [[], [checked("a")], [timed(100, "another")], [timed(100, device=MODEL)]]
)
def test_a_baseline_with_nothing_to_compare_fails_the_gate(nights, old):
    baseline = nights.record(old)
    assert nights.time(100, baseline=baseline).exit_status == 0
    assert "nothing to compare" in nights.time(100, baseline=baseline, settings=GATE).reasons[0]


def cut(path, count):
    path.write_bytes(path.read_bytes()[:-count])


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


DAMAGE = {
    "cut": lambda run: cut(run / "results.jsonl", 50),
    "emptied": lambda run: (run / "results.jsonl").write_text(""),
    "no results": lambda run: (run / "results.jsonl").unlink(),
    "no run.json": lambda run: (run / "run.json").unlink(),
    "null threshold": lambda run: edit(run / "run.json", settings={"thresholds": {ADD: None}}),
    "future": lambda run: edit(run / "run.json", started="2152-03-01T00:00:00"),
    "cut, with no count": lambda run: (
        edit(run / "run.json", planned=None),
        cut(run / "results.jsonl", 50),
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named_and_closes_no_slowdown(nights, damage):
    nights.time(100)
    fast = nights.path
    assert nights.time(200, settings=GATE).exit_status == 1
    DAMAGE[damage](fast)
    for _ in range(2):
        (reason,) = nights.time(200, settings=GATE).reasons
        assert fast.name in reason and "delete" in reason


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_from_before_a_night_with_nothing_open_is_only_named(nights, damage):
    nights.time(100)
    old = nights.path
    nights.time(100)
    DAMAGE[damage](old)
    verdict = nights.time(100, settings=GATE)
    assert verdict.exit_status == 0 and old.name in verdict.notes[-1]


def test_an_acceptance_dated_in_the_future_accepts_nothing(nights, reports, command):
    nights.run([checked("a"), checked("b")])
    nights.run([checked("a"), checked("b", "unsupported")])
    command("accept", ADD, "--reason", "dropped")
    edit(reports / "accepted.jsonl", normal_from="2152-03-01T00:00:00")
    verdict = nights.run([checked("a"), checked("b", "unsupported")])
    assert verdict.losses and "accepted.jsonl has 1 line" in verdict.notes[-1]


def test_the_gate_passes_one_night_once(nights, reports, command):
    for index in (1, 2):
        shard(nights, index, [checked(f"a{index}")], 3)
    assert command("import", reports, "--gate")[0] == 0
    status, output = command("import", reports, "--gate")
    assert status == 1 and "found no new run" in output and summary(reports).startswith("## ❌")
    runs = sorted((reports / "runs").iterdir())
    assert command("import", reports, "--gate")[0] == 1
    assert sorted((reports / "runs").iterdir()) == runs


@pytest.mark.parametrize("hours, status", [(1, 0), (25, 1)])
@pytest.mark.parametrize("folder", ["reports", "elsewhere"])
def test_the_gate_takes_only_tonights_run(tmp_path, command, folder, hours, status):
    nights = Nights(tmp_path / folder)
    nights.record([checked("a")], started=ago(hours))
    assert command("import", nights.reports, "--gate")[0] == status


def test_a_late_upload_of_an_earlier_night_does_not_pass(tmp_path, command):
    elsewhere = Nights(tmp_path / "elsewhere")
    old, new = (elsewhere.record([checked("a")], started=ago(hours)) for hours in (9, 1))
    assert [command("import", path, "--gate")[0] for path in (new, old)] == [0, 1]


def test_the_gate_judges_every_device_of_the_night(tmp_path, reports, command):
    elsewhere = Nights(tmp_path / "elsewhere")
    elsewhere.record([checked("a", "failed")], started=ago(2))
    elsewhere.record([checked("a", device=MODEL)], started=ago(1), device=MODEL)
    assert command("import", elsewhere.reports, "--gate")[0] == 1
    assert summary(reports).startswith("## ❌")


def test_nothing_to_import_turns_latest_red(tmp_path, reports, command):
    elsewhere = Nights(tmp_path / "elsewhere")
    command("import", elsewhere.record([checked("a")], started=ago(9)), "--gate")
    (tmp_path / "downloads").mkdir()
    assert command("import", tmp_path / "downloads", "--gate")[0] == 2
    assert "holds no run" in summary(reports)
    assert command("import", elsewhere.record([checked("a")], started=ago(1)), "--gate")[0] == 0
    assert summary(reports).startswith("## ✅")


def test_a_shard_that_died_at_load_fails_its_night_until_it_is_retried(nights, reports, command):
    died = {"device": NO_DEVICE, "status": "interrupted", "errors": ("No module named 'nope'",)}
    shard(nights, 2, [], 3, **died)
    shard(nights, 1, [checked("a")], 2.5)
    status, output = command("import", reports, "--gate")
    assert status == 1 and "nope" in output
    shard(nights, 2, [checked("b")], 2)
    assert command("import", reports, "--gate")[0] == 0
    assert command("import", reports)[1] == "nothing new\n"


@pytest.mark.parametrize("check, status", [(Check.ACCURACY, 1), (Check.CARD, 0)])
def test_a_retry_does_not_make_a_wrong_answer_right(nights, command, check, status):
    shard(nights, 1, [checked("a")], 3)
    failed = checked("b", "failed", findings=(replace(WRONG[0], check=check),))
    shard(nights, 2, [failed], 2.5, status="running")
    shard(nights, 2, [checked("b")], 2)
    assert command("import", nights.reports, "--gate")[0] == status


def test_a_shard_cut_in_transit_fails_until_it_comes_whole(tmp_path, command):
    machines = Nights(tmp_path / "machines")
    shard(machines, 1, [checked("a")], 3)
    second = shard(machines, 2, [checked("b"), checked("c")], 2)
    downloads = shutil.copytree(machines.reports, tmp_path / "downloads")
    cut(downloads / "runs" / second.name / "results.jsonl", 50)
    status, output = command("import", downloads, "--gate")
    assert status == 1 and "it has 1 of its 2 results" in output
    assert command("import", machines.reports, "--gate")[0] == 0


@pytest.mark.parametrize(
    "second, status",
    [
        ({"settings": {"only": "benchmark"}}, 1),
        ({"partial": True}, 1),
        ({"commit": "c"}, 1),
        ({"commit": "mended"}, 0),
    ],
    ids=str,
)
def test_a_later_run_stands_for_an_earlier_only_if_it_did_as_much(nights, command, second, status):
    nights.record([checked("a", "failed", findings=WRONG)], started=ago(2), commit="c")
    nights.record([checked("a")], started=ago(1), **second)
    assert command("import", nights.reports, "--gate")[0] == status


@pytest.mark.parametrize("device, status", [("npu", 0), ("cpu", 1)])
def test_a_job_that_died_is_excused_only_by_its_retry(nights, command, device, status):
    died = {"device": NO_DEVICE, "status": "interrupted", "errors": ("no load",)}
    nights.record([], started=ago(2), settings={"device": "npu"}, **died)
    nights.record([checked("a")], started=ago(1), settings={"device": device})
    assert command("import", nights.reports, "--gate")[0] == status


def test_all_jobs_may_be_rerun_and_an_older_copy_undoes_nothing(tmp_path, nights, command):
    shard(nights, 1, [checked("a", "failed", reason="x" * 9999), checked("dropped")], 4)
    assert command("import", nights.reports, "--gate")[0] == 1
    older = shutil.copytree(nights.reports, tmp_path / "older")
    shard(nights, 2, [checked("b")], 3)
    shard(nights, 1, [checked("a")], 2)
    assert command("import", nights.reports, "--gate")[0] == 0
    assert command("import", older)[1] == "nothing new\n"
    assert {one.case for one in read_run(nights.reports / "latest").results} == {"a", "b"}


def test_a_run_whose_baseline_is_gone_does_not_turn_green(tmp_path, nights):
    verdict = nights.time(100, settings=GATE | {"baseline": str(tmp_path / "gone")})
    assert "gone, is not here" in verdict.reasons[0]


@pytest.mark.parametrize("partial, status", [(False, 0), (True, 1)])
def test_an_op_is_new_only_to_a_whole_baseline(nights, partial, status):
    baseline = nights.record([timed(100)], partial=partial)
    verdict = nights.run([timed(100), timed(1, op="npu::b")], baseline=baseline, settings=GATE)
    assert verdict.exit_status == status


def test_an_op_with_only_xfails_passes_with_a_doubt(nights):
    verdict = nights.run([checked("a", "xfailed"), checked("b", "unsupported")], settings=GATE)
    assert (statuses(verdict), verdict.tone, verdict.exit_status) == (["only xfailed"], "warn", 0)
