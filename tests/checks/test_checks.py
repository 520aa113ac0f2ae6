"""What the checks say of unusual ops, on the CPU."""

from dataclasses import replace

import pytest

ANY = 'args.x = "*S"\nsweep.dtype = ["float32"]\n'
ROWS = 'args.x = "M N"\nsweep.dtype = ["float32"]\n'
ONE = ANY + "sweep.S = [[4, 9]]\n"
TWICE = 'reference = "subjects:twice"\n'

SOUND = {
    "atomics": ROWS + 'reference = "subjects:row_sum"',
    "cached_workspace": ANY + TWICE,
    "view": ANY + 'reference = "subjects:same"',
    "picky": ANY + TWICE,
    "grows_its_output": ANY + TWICE,
    "holds_the_last_few": ANY + TWICE,
    "leaves_cycles": ANY + TWICE,
    "writes_out": ANY + 'args.out = "*S"\nreference = "subjects:twice_into"',
    "masked": ANY + 'args.mask = { shape = "*S", dtype = "bool" }\nreference = "subjects:select"',
    "largest": 'args.x = "M N"\nsweep.dtype = ["bfloat16"]\nreference = "subjects:row_max"',
}


def messages(result):
    return [finding.message for finding in result.findings]


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_op_never_fails(cpu, name):
    results = list(cpu.results(cpu.suite(f"subjects::{name}", SOUND[name]), level="smoke"))
    assert [(result.case, result.errors) for result in results if result.errors] == []
    assert sum(result.outcome == "passed" for result in results) > 10


def test_another_summation_order_passes_with_no_reference_and_warns_until_declared(cpu):
    assert cpu.first_failure(cpu.suite("subjects::atomics", ROWS), level="smoke") is None
    for line, warned in (("", True), ("nondeterministic = true", False)):
        result = next(cpu.results(cpu.suite("subjects::atomics", ROWS + line), "repeats"))
        assert result.outcome == "passed"
        assert any("other bits" in message for message in messages(result)) == warned


def test_a_random_op_is_told_to_say_so(cpu):
    error = cpu.first_failure(cpu.suite("subjects::noise", ONE)).errors[0]
    assert error.check == "repeats" and "nondeterministic = true" in dict(error.details)["hint"]
    declared = cpu.suite("subjects::noise", ONE + "nondeterministic = true")
    assert cpu.first_failure(declared, level="smoke") is None


@pytest.mark.parametrize(
    ("name", "text", "check", "words"),
    [
        ("skips_the_last", "", "accuracy", "leaves 1 of 36 elements of its output unwritten"),
        ("copies_past_the_end", "", "accuracy", "256 bytes past the end of its output"),
        ("reshapes_its_input", "", "accuracy", "changes the shape, strides or storage"),
        ("takes_views_for_dense", "", "layouts", "when x is a transposed view"),
        ("by_cores", "sweep.block_dim = [1, 3]", "accuracy", "block_dim=1 and block_dim=3"),
        ("wrong_once", "args.on = [140]", "repeats", "on call 140"),
    ],
)
def test_a_fault_is_found_with_no_reference(cpu, name, text, check, words):
    failure = cpu.first_failure(cpu.suite(f"subjects::{name}", ONE + text), check)
    assert words in failure.errors[0].message


def test_a_wrong_first_call_is_not_retried_into_a_pass(cpu):
    text = ONE + 'args.on = [1]\nreference = "subjects:twice_with"'
    results = cpu.results(cpu.suite("subjects::wrong_once", text))
    assert [next(results).outcome, next(results).outcome] == ["failed", "passed"]


def test_only_elements_that_were_left_alone_are_called_never_written(cpu):
    left = cpu.first_failure(cpu.suite("subjects::skips_the_last", ONE + TWICE))
    assert "never written" in dict(left.errors[0].details)["where"]
    text = ONE + 'reference = "subjects:same"'
    gaps = cpu.results(cpu.suite("subjects::takes_views_for_dense", text), "layouts")
    errors = [error for result in gaps for error in result.errors]
    assert any("sliced" in error.message for error in errors)
    assert not any("never written" in text for error in errors for _, text in error.details)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("reshapes_its_input", "checks.memory = false"),
        ("by_cores", "sweep.block_dim = [1, 3]\nchecks.block_dim_agreement = false"),
    ],
)
def test_a_check_can_be_switched_off(cpu, name, text):
    assert cpu.first_failure(cpu.suite(f"subjects::{name}", ONE + text), "accuracy") is None


def test_a_difference_at_infinity_says_how_to_leave_it_out(cpu):
    text = ONE + 'reference = "subjects:twice_if_finite"\n'
    error = cpu.first_failure(cpu.suite("subjects::picky", text), "accuracy").errors[0]
    setting = 'values = ["tiny", "large", "ties"]'
    assert setting in dict(error.details)["note"]
    mended = cpu.suite("subjects::picky", f"{text}sweep.{setting}")
    assert cpu.first_failure(mended, "accuracy") is None


@pytest.mark.parametrize("inferred", [False, True])
def test_a_failure_says_when_its_reference_was_a_guess(cpu, inferred):
    suite = cpu.suite("subjects::picky", ONE + 'reference = "subjects:same"')
    error = cpu.first_failure(replace(suite, inferred=inferred)).errors[0]
    assert ("subjects:same was taken" in dict(error.details).get("note", "")) == inferred


def test_what_the_cpu_cannot_show_is_skipped_not_passed(cpu):
    suite = cpu.suite("subjects::picky", ONE + TWICE)
    for check in ("asynchrony", "second_card"):
        assert {result.outcome for result in cpu.results(suite, check)} == {"skipped"}


def test_a_reference_that_raises_fails_a_declared_case_and_skips_a_probe(cpu):
    suite = cpu.suite("subjects::cached_workspace", ONE + 'reference = "subjects:refuses"')
    assert "no such input" in cpu.first_failure(suite).errors[0].message
    assert {result.outcome for result in cpu.results(suite, "layouts")} == {"skipped"}


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("_softmax", 'self = "M N", dim = [-1], half_to_float = [false]'),  # gradients that cancel
        ("div.Tensor", 'self = "*S", other = "*S"'),  # an intermediate that overflows
    ],
)
def test_torchs_own_gradients_pass(cpu, name, args):
    dtypes = 'sweep.dtype = ["float16", "bfloat16", "float32"]'
    suite = cpu.suite(f"aten::{name}", f'reference = "aten::{name}"\nargs = {{ {args} }}\n{dtypes}')
    assert {result.outcome for result in cpu.results(suite, "gradients")} == {"passed"}
