import pytest

from opharness.history import judge
from tests.history.nights import ADD, MODEL, checked, ops_with, statuses

OTHER = "npu::other"


def test_a_failure_is_new_then_still_then_fixed(nights):
    outcomes = ["passed", "failed", "failed", "passed", "passed"]
    seen = [statuses(nights.run([checked("a", each), checked("b")])) for each in outcomes]
    assert seen == [[], ["newly failing"], ["still failing"], ["fixed"], []]


def test_an_op_can_fail_anew_while_still_failing(nights):
    nights.run([checked("a", "failed"), checked("b")])
    verdict = nights.run([checked("a", "failed"), checked("b", "failed"), checked("c", "failed")])
    changes = [(change.status, change.cases) for change in verdict.ops[0].changes]
    assert changes == [("newly failing", ("b",)), ("still failing", ("a", "c"))]
    assert verdict.exit_status == 1


@pytest.mark.parametrize(
    "info",
    [
        {"partial": True},
        {"shard": (1, 2)},
        {"status": "interrupted"},
        {"settings": {"sweep": "smoke"}},
        {"settings": {"only": "benchmark"}},
    ],
    ids=str,
)
def test_a_partial_run_makes_nothing_fixed_or_missing(nights, info):
    both = [checked("a", "failed"), checked("b", "failed"), checked("a", op=OTHER)]
    nights.run(both)
    smoke = [checked("smoke", op=OTHER)] * ("smoke" in str(info))
    verdict = nights.run([checked("a"), *smoke], ops=(ADD, OTHER), **info)
    assert (statuses(verdict), ops_with(verdict, "missing")) == ([], ())
    assert statuses(nights.run([checked("a"), *both[1:]])) == ["still failing"]


@pytest.mark.parametrize("outcome", ["skipped", "not_run", "unsupported", "xfailed"])
def test_only_a_pass_fixes(nights, outcome):
    nights.run([checked("a", "failed")])
    assert statuses(nights.run([checked("a", outcome), checked("b")])) == []
    assert statuses(nights.run([checked("a")])) == ["fixed"]


def test_a_pass_with_another_seed_or_device_is_no_fix(nights):
    nights.run([checked("a", "failed")])
    assert statuses(nights.run([checked("a")], settings={"seed": 1})) == []
    assert statuses(nights.run([checked("a", device=MODEL)], device=MODEL)) == []
    assert statuses(nights.run([checked("a", "failed")])) == ["still failing"]


def test_a_case_taken_out_of_the_suite_does_not_hold_up_a_fix(nights):
    nights.run([checked("a", "failed"), checked("gone", "failed")])
    assert statuses(nights.run([checked("a")])) == ["fixed"]


def test_less_accurate(nights):
    def night(a, b, seed=0):
        results = [checked("a", allowance_used=a), checked("b", allowance_used=b)]
        return nights.run(results, settings={"seed": seed})

    night(0.01, 0.3)
    assert statuses(night(0.05, 0.4)) == []
    assert statuses(night(0.45, 0.1, seed=1)) == []  # other inputs, and no worse than the op was
    verdict = night(0.5, 0.3)
    assert statuses(verdict) == ["less accurate"] and not verdict.exit_status
    assert "a uses 50% of its allowance, up from 5%" in verdict.lines()[1]


def test_an_upgrade_makes_no_op_less_accurate(nights):
    nights.run([checked("a", allowance_used=0.1), checked("b", "failed")], opharness="0.0.9")
    verdict = nights.run([checked("a", allowance_used=0.5), checked("b", "failed")])
    assert statuses(verdict) == ["still failing"]


def test_an_old_run_is_judged_without_what_came_after(nights, reports):
    nights.run([checked("a")])
    broken = nights.record([checked("a", "failed")])
    nights.run([checked("a", "failed")])
    assert statuses(judge(reports, broken)) == ["newly failing"]
