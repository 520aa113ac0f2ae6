"""A case vouches for an op's values only if an op that does no work would fail it."""

from dataclasses import replace

import pytest

from opharness.results import Cause
from opharness.runner.case_runner import CaseRunner
from tests.checks.test_checks import ANY, ONE, TWICE

LOOSE = "tolerance.atol = 100\n"
NOTHING = 'reference = "subjects:nothing"\n'
TWO = 'reference = "subjects:with_small"\n'
NUDGE = 'reference = "subjects:nudge"\nargs.by = '
ANYTHING, CLOSE = 'compare = "subjects:anything"\n', 'compare = "subjects:close"\n'
KNOWN = 'xfail = [{ reason = "known" }]\n'


def first(cpu, op, text, check="accuracy"):
    return next(cpu.results(cpu.suite(f"subjects::{op}", ONE + text), check))


@pytest.mark.parametrize(
    ("op", "text", "outcome", "values"),
    [
        ("picky", TWICE, "passed", "compared"),
        ("picky", TWICE + CLOSE, "passed", "compared"),
        ("picky", "", "passed", "no_reference"),
        ("picky", TWICE + "checks.accuracy = false", "passed", "no_reference"),
        ("always_zeros", NOTHING, "passed", "zeros"),
        ("always_zeros", NOTHING + CLOSE, "passed", "zeros"),
        ("always_lowest", 'reference = "subjects:lowest"', "passed", "zeros"),
        ("always_lowest", f'reference = "subjects:lowest"\n{CLOSE}', "passed", "zeros"),
        ("always_lowest", f'reference = "subjects:lowest"\n{ANYTHING}', "passed", "none"),
        ("always_zeros", NOTHING + LOOSE, "passed", "none"),
        ("always_zeros", NOTHING + ANYTHING, "passed", "none"),
        ("always_zeros", TWICE, "failed", "compared"),
        ("always_zeros", TWICE + KNOWN, "xfailed", "compared"),
        ("always_zeros", 'reference = "subjects:row_sum"\n' + KNOWN, "xfailed", "none"),
        ("skips_the_last", TWICE + LOOSE, "failed", "none"),
        ("copies_past_the_end", TWICE + LOOSE, "failed", "none"),
        ("two_scales", TWO, "passed", "compared"),
        ("nudges", NUDGE + "0.001", "passed", "compared"),
        ("nudges", NUDGE + "0.0\ntolerance.atol = 0.01", "passed", "compared"),
    ],
)
def test_whether_values_were_compared(cpu, op, text, outcome, values):
    result = first(cpu, op, text)
    assert (result.outcome, result.values) == (outcome, values)


@pytest.mark.parametrize(
    ("op", "text", "check", "why"),
    [
        ("always_zeros", TWICE + LOOSE, "accuracy", "with zeros: the tolerance exceeds"),
        ("always_zeros", TWICE + LOOSE + KNOWN, "layouts", "with zeros: the tolerance exceeds"),
        ("always_zeros", TWICE + ANYTHING, "accuracy", "with zeros too: make anything refuse"),
        ("two_scales", TWO + "tolerance.atol = 0.01", "accuracy", "zeros in output small"),
        ("nudges", NUDGE + "0.001\ntolerance.atol = 0.01", "accuracy", "nothing written"),
        ("nudges", NUDGE + "0.0001\n" + CLOSE, "accuracy", "nothing written"),
        ("nudges", NUDGE + "3e-7", "accuracy", "rounding can decide"),
        ("lifts", 'reference = "subjects:lifted"\ntolerance.atol = 0.01', "gradients", "for x"),
    ],
)
def test_a_case_that_an_idle_op_would_pass_is_skipped(cpu, op, text, check, why):
    result = first(cpu, op, text, check)
    assert (result.outcome, result.values) == ("skipped", "none")
    assert why in result.reason
    assert Cause.ZEROS_PASS in [one.cause for one in result.findings]


def test_zeros_that_are_right_by_chance_are_told_apart(cpu):
    text = 'args.x = { shape = "N", range = [-1, 1] }\nsweep.N = [1, 2, 64]\n'
    text += 'reference = "subjects:faint"\ntolerance.atol = 0.01'
    results = list(cpu.results(cpu.suite("subjects::always_zeros", text), "accuracy"))
    assert {(one.outcome, one.values) for one in results} == {
        ("passed", "zeros"),
        ("skipped", "none"),
    }


@pytest.mark.parametrize("op", ["thrice_in_float32", "always_zeros"])
@pytest.mark.parametrize("loose", ["tolerance.atol = 1e9", 'compare = "subjects:same_nans"'])
def test_nan_in_the_right_places_does_not_vouch_for_the_numbers(cpu, op, loose):
    text = f'{ONE}{TWICE}{KNOWN}sweep.values = "nonfinite"\n{loose}'
    results = list(cpu.results(cpu.suite(f"subjects::{op}", text), "accuracy"))
    assert any("nonfinite" in one.case for one in results)
    assert {one.values for one in results} == {"none"}


def test_only_a_skip_for_rounding_is_by_chance(cpu):
    for text, by_chance in (("3e-7", True), ("3e-7\ntolerance.atol = 0.01", False)):
        causes = [one.cause for one in first(cpu, "nudges", NUDGE + text).findings]
        assert (Cause.BY_CHANCE in causes) == by_chance


def test_small_gradients_are_compared_by_default(cpu):
    result = first(cpu, "lifts", 'reference = "subjects:lifted"', "gradients")
    assert (result.outcome, result.values) == ("passed", "compared")


def test_an_empty_tensor_passes_and_vouches_for_nothing(cpu):
    suite = cpu.suite("subjects::always_zeros", ANY + NOTHING + "sweep.S = [[0]]")
    result = next(cpu.results(suite))
    assert (result.outcome, result.values) == ("passed", "none")


def test_a_benchmark_that_zeros_would_pass_has_no_timing(cpu):
    suite = cpu.suite("subjects::always_zeros", ONE + TWICE + LOOSE)
    result = CaseRunner(cpu.project).run(suite, replace(cpu.cases(suite)[0], kind="benchmark"))
    assert (result.outcome, result.timing) == ("skipped", None)


@pytest.mark.parametrize(
    "reference", ["subjects:by_the_op", "subjects:by_a_wrapper", "subjects::picky"]
)
def test_a_reference_that_calls_the_op_is_an_error_of_the_suite(cpu, reference):
    suite = cpu.suite("subjects::picky", f'args.x = "N"\nreference = "{reference}"\n{KNOWN}')
    result = next(cpu.results(suite))  # a probe, as no dtype is declared
    assert (result.outcome, result.values, result.errors[0].check) == ("failed", "none", "suite")
    assert "compared with itself" in result.errors[0].message
