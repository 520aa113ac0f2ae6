"""The quick part of benchmarks/faults.py: each fault is found by the check that is meant to."""

import pytest

from tests.checks.test_checks import ROWS

# op: the check whose cases show it, the check that reports it, and words of its message
FAULTS = {
    "half_accumulator": ("accuracy", "accuracy", "is wrong"),
    "squares_in_half": ("accuracy", "accuracy", "is wrong"),
    "slope_lost": ("accuracy", "accuracy", "is wrong"),
    "integers_through_float": ("accuracy", "accuracy", "is wrong"),
    "rounds_toward_zero": ("accuracy", "bias", "toward zero"),
    "maximum_from_zero": ("accuracy", "accuracy", "is wrong"),
    "masked_first_tile": ("accuracy", "accuracy", "is wrong"),
    "last_column_skipped": ("accuracy", "accuracy", "of output 1"),
    "dropped_tail": ("accuracy", "accuracy", "is wrong"),
    "uneven_split": ("accuracy", "accuracy", "is wrong"),
    "first_call": ("accuracy", "accuracy", "is wrong"),
    "zeros_not_written": ("accuracy", "accuracy", "is wrong"),
    "writes_whole_tiles": ("accuracy", "memory", "past the end of its output"),
    "workspace_too_small": ("accuracy", "memory", "512 bytes past the end of its workspace"),
    "workspace_never_grows": ("accuracy", "memory", "past the end of its workspace"),
    "padding_index": ("accuracy", "memory", "before the start of argument cache"),
    "reads_past_the_end": ("accuracy", "memory", "the memory round its inputs"),
    "input_as_scratch": ("accuracy", "memory", "of its input x"),
    "returns_its_input": ("accuracy", "memory", "in the memory of its input x"),
    "one_output_buffer": ("accuracy", "memory", "an earlier call's output"),
    "returns_what_it_wrote": ("accuracy", "memory", "in the memory of its input x"),
    "returns_the_other_input": ("accuracy", "memory", "in the memory of its input y"),
    "large_batch_path": ("accuracy", "accuracy", "is wrong"),
    "true_is_255": ("accuracy", "memory", "the byte 255"),
    "keeps_its_tiling": ("leaks", "leaks", "about 256 bytes a call"),
    "leaks_now_and_then": ("leaks", "leaks", "bytes a call"),
    "strides_ignored": ("layouts", "layouts", "y is a transposed view"),
    "offset_ignored": ("layouts", "layouts", "x is an offset view"),
    "updates_a_copy": ("layouts", "layouts", "of argument x"),
    "pyops.wrappers:one_input_left_strided": ("layouts", "layouts", "y is a"),
    "both_transposed": ("layouts", "layouts", "every tensor"),
    "pages_read_end_to_end": ("layouts", "layouts", "cache is a padded view"),
    "pages_written_end_to_end": ("layouts", "layouts", "cache is a padded view"),
    "both_caches_sliced": ("layouts", "layouts", "is a padded view"),
    "view_behind_a_scale": ("accuracy", "accuracy", "is wrong"),
    "cores_behind_a_scale": ("accuracy", "accuracy", "is wrong"),
    "broadcast_repeats": ("semantics", "semantics", "broadcast"),
    "no_promotion": ("semantics", "semantics", "differ in dtype"),
    "rare_race": ("repeats", "repeats", "with the same inputs"),
    "plan_lacks_scalar": ("order", "order", "after a call on"),
    "weight_cached_by_tensor": ("order", "order", "with new values"),
    "borrows_an_input": ("order", "order", "two arguments"),
    "meta_shape": ("meta", "meta", "the shape"),
    "meta_dtype": ("meta", "meta", "the dtype"),
    "meta_fixes_the_batch": ("compile", "compile", "makes x.shape[0] a constant"),
    "meta_needs_numbers": ("compile", "compile", "with symbolic sizes: TypeError: unhashable"),
    "write_not_declared": ("compile", "compile", "loses a write"),
    "gradients_swapped": ("gradients", "gradients", "gradient for x"),
    "gradient_slightly_high": ("gradients", "gradients", "gradient for x"),
    "expanded_gradient": ("gradients", "gradients", "is expanded"),
    "frozen_input": ("gradients", "gradients", "no other input needs one"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_found_and_its_twin_passes(cpu, name):
    cases_of, check, words = FAULTS[name]
    op = name if ":" in name else f"zoo::{name}"
    failure = cpu.first_failure(cpu.suite(op), cases_of)
    assert failure is not None
    assert failure.errors[0].check == check and words in failure.errors[0].message

    level = "smoke" if cases_of == "accuracy" else "default"
    twin = list(cpu.results(cpu.suite(f"{op}_twin"), cases_of, level))
    assert [result.errors for result in twin if result.errors] == []
    assert any(result.outcome == "passed" for result in twin)


# These are here, as the process has already paid for importing torch.compile.
@pytest.mark.parametrize(
    ("name", "outcome", "warnings", "reason"),
    [
        ("picky", "unsupported", ["no Meta"], "it has no Meta kernel"),
        ("of_one_width", "passed", ["constant size"], ""),
        ("writes_out", "unsupported", [], "alias annotations"),
    ],
)
def test_a_limit_under_torch_compile_is_no_failure(cpu, name, outcome, warnings, reason):
    text = ROWS + 'args.out = "M N"' * (name == "writes_out")
    (result,) = cpu.results(cpu.suite(f"subjects::{name}", text), "compile")
    assert (result.outcome, [one.cause for one in result.findings]) == (outcome, warnings)
    assert reason in result.reason


def test_one_of_the_given_calls_is_traced_and_the_others_show_which_sizes_change(cpu):
    suite = cpu.given("zoo::meta_fixes_the_batch", (1, 9), (4, 9), (6, 9))
    (result,) = cpu.results(suite, "compile")
    assert result.case == "call1-compile" and "x.shape[0]" in result.errors[0].message
