"""Lost coverage, and what may and may not close a slowdown."""

from dataclasses import replace

import pytest

from opharness.check_table import Check
from opharness.results import Cause, Finding
from tests.history.nights import ADD, MODEL, Nights, checked, ops_with, statuses, timed

OTHER = "npu::other"
GATE = {"gate": True}
SOUND = checked("sound")


def skipped(case, cause):
    return checked(case, "skipped", findings=(Finding(Check.VACUOUS, "warning", "", cause),))


def bench(time_us, size="M", fingerprint="cghj", count=64):
    result = timed(time_us, f"bench-float16-{size}{count}-{fingerprint}", device=MODEL)
    return replace(result, sizes=f"{size}={count}")


@pytest.fixture
def model(reports):
    return Nights(reports, MODEL)


@pytest.mark.parametrize(
    "now",
    [
        checked("a", "unsupported", reason="tiling failed"),
        checked("a", "skipped"),
        checked("a", "not_simulated", reason="not simulated: Mmad, at k.cpp:3"),
        skipped("a", Cause.ZEROS_PASS),
    ],
)
def test_a_loss_stays_open_until_it_is_mended(nights, command, now):
    nights.run([checked("a"), SOUND])
    assert nights.run([now, SOUND]).exit_status == 0  # there was no gate
    narrow = nights.run([SOUND], partial=True, settings=GATE)
    assert narrow.exit_status == 0 and "still open in 1 case" in narrow.notes[-1]
    for _ in range(70):
        nights.record([now, SOUND])
    verdict = nights.run([SOUND], settings=GATE)  # taking it out of the suite mends nothing
    assert (statuses(verdict), verdict.exit_status) == (["lost coverage"], 1)
    assert "a passed on 2025-03-01" in command("regressions")[1]
    assert nights.run([checked("a"), SOUND], settings=GATE).exit_status == 0
    assert command("regressions")[0] == 0


def test_an_op_that_was_never_simulated_fails_only_a_strict_run(nights):
    reason = "not simulated: Mmad, at k.cpp:3"
    results = [replace(checked("a", "not_simulated", reason=reason), op=OTHER), SOUND]
    verdict = nights.run(results, settings=GATE)
    assert (verdict.exit_status, verdict.tone) == (0, "warn")
    assert f"  not simulated  {OTHER}  1 case: Mmad, at k.cpp:3" in verdict.lines()
    assert nights.run(results, settings={"strict": True}).exit_status == 1


def test_an_accepted_loss_is_closed_until_the_case_is_lost_again(nights, command):
    both, lost = [checked("a"), checked("b")], [checked(case, "unsupported") for case in "ab"]
    nights.run([*both, SOUND])
    nights.run([*lost, SOUND])
    assert command("accept", "add", "--case", "a", "--reason", "dropped")[0] == 0
    assert [one.case for one in nights.run([*lost, SOUND]).losses] == ["b"]
    nights.run([*both, SOUND])
    assert [one.case for one in nights.run([*lost, SOUND]).losses] == ["a", "b"]


def test_what_is_no_loss(nights):
    nights.run([*map(checked, "abcd"), checked("never", "unsupported"), SOUND])
    now = [
        skipped("a", Cause.BY_CHANCE),
        skipped("b", Cause.ZEROS_PASS),
        checked("c", "xfailed"),
        checked("never", "unsupported"),
    ]
    verdict = nights.run([*now, SOUND], settings=GATE | {"seed": 1})
    assert (verdict.exit_status, verdict.notes) == (0, (f"{ADD} no longer has d.",))


def test_removing_a_case_that_broke_is_a_loss(nights):
    nights.run([checked("a"), SOUND])
    nights.run([checked("a", "failed"), SOUND])
    assert nights.run([SOUND], settings={"sweep": "smoke"}).losses == ()
    assert "left the suite while it was failing" in nights.run([SOUND]).losses[0].text


def test_an_excused_benchmark_is_a_series_that_lapsed(nights):
    nights.run([timed(100), SOUND])
    verdict = nights.run([checked("big", "xfailed", kind="benchmark"), SOUND], settings=GATE)
    assert verdict.exit_status == 1 and "no longer timed" in verdict.losses[0].text


def test_an_upgrade_loses_nothing_and_closes_nothing(nights):
    nights.run([*map(checked, "abcd"), SOUND], opharness="0.2.0")
    before = [checked("a", "skipped"), *map(checked, "bcd"), SOUND]
    nights.run(before, opharness="0.2.0", commit="same")
    after = [checked("a", "skipped"), checked("b", "skipped"), checked("c", "unsupported"), SOUND]
    for commit in ("same", "later"):
        verdict = nights.run(after, opharness="0.3.0", commit=commit)
        assert [one.case for one in verdict.losses] == ["a"]


def test_an_op_that_breaks_on_the_night_of_an_upgrade_is_still_lost(nights):
    nights.run([checked("a"), SOUND], opharness="0.1.0")
    assert nights.run([checked("a", "unsupported"), SOUND], opharness="0.2.0").losses


def test_what_the_first_release_let_go_stays_gone(nights):
    nights.run([checked("a"), SOUND, checked("a", op=OTHER)], opharness="0.1.0")
    for release in ("0.1.0", "0.2.0"):
        verdict = nights.run([checked("a", "unsupported"), SOUND], opharness=release)
    assert verdict.losses == ()


@pytest.mark.parametrize("registered", [(ADD,), (ADD, OTHER)], ids=["gone", "has no suite"])
def test_a_vanished_op_is_missing_until_it_is_accepted(nights, command, registered):
    nights.run([SOUND, checked("a", op=OTHER)])
    assert ops_with(nights.run([SOUND], partial=True), "missing") == ()
    nights.run([SOUND], ops=registered, settings={"sweep": "smoke"})
    for _ in range(2):
        verdict = nights.run([SOUND], ops=registered, settings={"strict": True})
        assert (ops_with(verdict, "missing"), verdict.exit_status) == ((OTHER,), 1)
    assert command("accept", OTHER, "--reason", "retired")[0] == 0
    assert nights.run([SOUND], ops=registered, settings=GATE).exit_status == 0


def test_a_renamed_size_keeps_its_series_and_its_acceptance(model, command):
    model.run([bench(100), bench(900, count=4096)])
    (slowdown,) = model.run([bench(130, "T"), bench(900, "T", count=4096)]).slowdowns
    assert (slowdown.key.case, round(slowdown.change, 2)) == (bench(1, "T").case, 0.3)
    command("accept", ADD, "--reason", "needed")
    assert model.run([bench(130)]).slowdowns == ()
    assert model.run([bench(150, "K")]).slowdowns[0].before == pytest.approx(130)


def test_two_suites_that_time_one_call_keep_a_series_each(model):
    twin = replace(bench(200), case=f"other/{bench(1).case}")
    for _ in range(2):
        assert statuses(model.run([bench(100), twin])) == []


def test_a_slowdown_outlives_an_edit_until_the_new_series_recovers(model):
    model.run([bench(100)])
    model.run([bench(200)])
    for time_us in (60, 50):
        verdict = model.run([bench(time_us, fingerprint="kmnp")], settings=GATE)
        assert verdict.exit_status == 1 and "last timed on 2025-03-02" in verdict.lines()[1]
    correctness = model.run([replace(SOUND, device=MODEL.name)], settings={"only": "correctness"})
    assert correctness.slowdowns == ()
    assert model.run([bench(30, fingerprint="kmnp")], settings=GATE).exit_status == 0
    assert model.open() == []


def test_a_looser_threshold_closes_no_slowdown(model):
    loose = {"thresholds": {ADD: 0.5}}
    model.time(100)
    model.time(120)
    assert model.time(120, settings=loose).slowdowns
    assert model.time(100, settings=loose).slowdowns == ()
    assert model.time(120, settings=loose).slowdowns == ()


def test_each_suite_of_an_op_has_its_own_threshold(model):
    settings = {"thresholds": {ADD: 0.5, f"{ADD} tight": 0.05}}
    for time_us in (100, 120):
        results = [timed(time_us, case, device=MODEL) for case in ("loose", "tight")]
        verdict = model.run(results, settings=settings)
    assert [one.key.case for one in verdict.slowdowns] == ["tight"]


def test_accept_works_under_a_baseline_and_only_up_to_the_accepted_time(tmp_path, model, command):
    main = Nights(tmp_path / "main", MODEL).record([timed(100, device=MODEL)])
    model.count, terms = 1, GATE | {"baseline": str(main)}
    assert model.time(130, settings=terms).exit_status == 1
    assert command("accept", ADD, "--reason", "handles tails")[0] == 0
    assert model.time(130, settings=terms).exit_status == 0
    assert model.time(150, settings=terms).exit_status == 1


def test_an_uncommitted_experiment_sets_no_reference(model):
    model.time(100)
    model.run([timed(50, device=MODEL), checked("a", op=OTHER, device=MODEL)], dirty=True)
    assert model.time(100, settings=GATE).exit_status == 0
    assert model.open() == []
    assert model.time(130, dirty=True).slowdowns


def test_a_case_keeps_its_coverage_through_a_rename(nights):
    def night(outcome, size, file=""):
        case = checked(f"{file}float16-{size}33-K8", outcome, sizes=f"{size}=33, K=8")
        return nights.run([case, SOUND], settings=GATE)

    night("passed", "N")
    assert [one.case for one in night("unsupported", "M").losses] == ["float16-M33-K8"]
    mended = night("passed", "T", "other/")
    assert (mended.exit_status, mended.notes) == (0, ())


def test_a_run_with_another_sweep_hides_nothing_from_the_nightly(model):
    other, case = (checked("a", op=op, device=MODEL) for op in (OTHER, ADD))
    model.run([bench(100), other, case])
    model.run([case], partial=True, settings={"sweep": "smoke"})
    for sweep in ("default", "full"):
        model.run([bench(200), other, replace(case, outcome="failed")], settings={"sweep": sweep})
    verdict = model.run([bench(200, fingerprint="kmnp")], ops=(ADD, OTHER))
    assert (statuses(verdict), statuses(verdict, OTHER)) == (
        ["slower", "lost coverage"],
        ["missing"],
    )


def test_a_nightly_that_always_leaves_a_case_out_still_misses_an_op(nights):
    narrowed = {"partial": True, "every_op": True}
    nights.run([SOUND, checked("a", op=OTHER)], **narrowed)
    assert ops_with(nights.run([SOUND], **narrowed), "missing") == (OTHER,)


def test_accept_under_a_baseline_follows_a_rename(tmp_path, model, command):
    main = Nights(tmp_path / "main", MODEL).record([bench(100)])
    model.count, terms = 1, GATE | {"baseline": str(main)}
    assert model.run([bench(130, "T")], settings=terms).exit_status == 1
    command("accept", ADD, "--reason", "handles tails")
    assert model.run([bench(130, "T")], settings=terms).exit_status == 0
