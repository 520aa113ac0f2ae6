from dataclasses import replace

import pytest

from opharness.check_table import Check

IN_PLACE = 'signature = "(Tensor(a!) x) -> Tensor(a!)"'


def suite_of(bench, name, more="", reference="aten::neg"):
    return bench.suite(f"wrappers:{name}", more, "aten::neg_" if more == IN_PLACE else reference)


@pytest.mark.parametrize("name", ["launches", "uses_aten", "fills_an_upload", "in_place"])
def test_work_on_the_device_passes(bench, name):
    suite = suite_of(bench, name, IN_PLACE * (name == "in_place"))

    result = bench.run(suite)
    assert (result.op, result.outcome, result.findings) == (f"wrappers:{name}", "passed", ())
    assert not suite.has_cases_for(Check.META, "float32")


@pytest.mark.parametrize(
    "name", ["round_trip", "through_numpy", "through_a_list", "in_place_on_the_cpu"]
)
def test_work_on_the_cpu_is_neither_passed_nor_timed(bench, name):
    suite = suite_of(bench, name, IN_PLACE * name.startswith("in_place"))

    for result in (bench.run(suite), bench.run(suite, kind="benchmark")):
        assert (result.outcome, result.timing) == ("failed", None)
        assert "computes its outputs on the CPU" in result.errors[0].message
    assert bench.run(suite, probe=True).outcome == "unsupported"
    all_probes = replace(suite, space=replace(suite.space, dtypes_declared=False))
    assert bench.run(all_probes).outcome == "failed"


@pytest.mark.parametrize(
    ("name", "reference", "cause"),
    [
        ("fetches_its_result", "aten::neg", "partly on the CPU"),
        ("ends_on_the_cpu", "aten::neg", "partly on the CPU"),
        ("gives_back", "wrappers:same", "no work"),
        ("never_leaves_the_host", "wrappers:positions", "no work"),
    ],
)
def test_a_doubtful_share_of_the_work_is_a_warning(bench, name, reference, cause):
    result = bench.run(suite_of(bench, name, reference=reference))

    assert (result.outcome, [one.cause for one in result.findings]) == ("passed", [cause])


def test_a_write_that_is_not_declared_gives_the_line_that_declares_it(bench):
    result = bench.run(suite_of(bench, "in_place", 'signature = "(Tensor x) -> Tensor"'))
    hints = [dict(one.details).get("hint", "") for one in result.errors]
    assert any('signature = "(Tensor(a!) x) -> Tensor"' in hint for hint in hints)


def test_the_reference_may_not_call_the_function(bench):
    result = bench.run(suite_of(bench, "uses_aten", reference="wrappers:calls_the_function"))

    assert "would be compared with itself" in result.errors[0].message


def test_gradients_are_checked_only_where_it_has_a_backward_of_its_own(bench):
    assert bench.run(suite_of(bench, "partly_differentiable"), "gradients").outcome == "skipped"
    result = bench.run(suite_of(bench, "WrongBackward.apply"), "gradients")
    assert "has a gradient for x that is wrong" in result.errors[0].message
