import pytest

from opharness.suite.sweep.all_cases import all_cases


@pytest.mark.parametrize(
    ("op", "culprit"),
    [
        ("cpu_only", "odd::cpu_only"),
        ("declared_for_cpu", "odd::declared_for_cpu"),
        ("composite", "odd::cpu_only"),
        ("wrapper", "odd::cpu_only"),
        ("through_aten", "aten::nextafter"),
    ],
)
def test_an_op_that_falls_back_fails_and_names_the_step(bench, op, culprit):
    result = bench.run(bench.suite(op))

    assert result.outcome == "failed"
    assert f": {culprit} has no NPU kernel" in result.errors[0].message


def test_every_case_fails_with_one_cause_whatever_else_it_would_have_been(bench):
    suite = bench.suite("cpu_only", '[[xfail]]\nreason = "known"\ndtype = "float32"')

    results = [bench.runner.run(suite, case) for case in all_cases(suite, "smoke")]
    results.append(bench.run(suite, probe=True))
    results.append(bench.run(suite, kind="benchmark"))

    assert {(one.outcome, one.timing) for one in results} == {("failed", None)}
    assert len({error.message for one in results for error in one.errors}) == 1


def test_a_probe_that_an_op_hands_to_aten_is_only_unsupported(bench):
    result = bench.run(bench.suite("through_aten"), probe=True)

    assert result.outcome == "unsupported" and "aten::nextafter" in result.reason


def test_what_only_the_simulator_runs_in_steps_is_no_fallback(bench):
    assert bench.run(bench.suite("inverts")).outcome == "passed"


def test_a_backward_that_falls_back_fails(bench):
    suite = bench.suite("cpu_backward")

    assert bench.run(suite).outcome == "passed"
    assert "has no NPU kernel" in bench.run(suite, "gradients").errors[0].message


@pytest.mark.parametrize("op", ["sound", "sound_composite", "reads_on_the_host"])
def test_a_sound_op_passes(bench, op):
    result = bench.run(bench.suite(op, 'timing.baseline = "aten::neg"'), kind="benchmark")

    assert (result.outcome, result.findings) == ("passed", ())
    assert result.timing.baseline_us > 0


@pytest.mark.parametrize(
    ("baseline", "culprit"),
    [
        ("aten::lgamma", "aten::lgamma"),
        ("odd::cpu_only", "odd::cpu_only"),
        ("subjects:through_aten", "aten::nextafter"),
    ],
)
def test_a_baseline_that_falls_back_fails_the_benchmark(bench, baseline, culprit):
    result = bench.run(bench.suite("sound", f'timing.baseline = "{baseline}"'), kind="benchmark")

    assert (result.outcome, result.timing) == ("failed", None)
    assert f"baseline {baseline}: {culprit} has no NPU kernel" in result.errors[0].message
