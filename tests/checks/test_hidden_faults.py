"""Each check reports what it alone adds to a plain call that is wrong, and nothing else."""

from dataclasses import replace

import pytest
import torch

from opharness.checks.calling import already_wrong
from opharness.history.failure_groups import group_failures
from opharness.plugin.items import failure_text
from opharness.report.findings import cards
from opharness.runner.case_runner import CaseRunner
from opharness.runner.shrinking import Shrinker
from opharness.suite.description import describe
from tests.checks.test_size_limits import call_giving


def skewed(bench, name):
    suite = bench.suite(f"zoo::{name}")
    return replace(suite, reference=f"subjects:skewed_{suite.reference.partition(':')[2]}")


def checks(bench, suite, cases_of=None, level="smoke"):
    return {group.check for group in group_failures(bench.results(suite, cases_of, level))}


@pytest.fixture(scope="module")
def cpu(cpu):
    cpu.suite("subjects::picky", 'args.x = "*S"')  # which loads the skewed references
    return cpu


@pytest.mark.parametrize(
    ("name", "cases_of", "check"),
    [
        ("strides_ignored", "layouts", "layouts"),
        ("both_transposed", "layouts", "layouts"),
        ("both_caches_sliced", "layouts", "layouts"),
        ("rare_race", "repeats", "repeats"),
        ("weight_cached_by_tensor", "order", "order"),
        ("plan_lacks_scalar", "order", "order"),
        ("borrows_an_input", "order", "order"),
        ("keeps_its_tiling", "leaks", "leaks"),
        ("meta_dtype", "meta", "meta"),
        ("gradients_swapped", "gradients", "gradients"),
        ("writes_whole_tiles", "accuracy", "memory"),
        ("reads_past_the_end", "accuracy", "memory"),
    ],
)
def test_a_fault_behind_a_slight_error_is_a_cause_of_its_own(cpu, name, cases_of, check):
    assert checks(cpu, skewed(cpu, name), cases_of) == {"accuracy", check}


@pytest.mark.parametrize(
    ("name", "cases_of"), [("default_stream", "asynchrony"), ("current_card", "second_card")]
)
def test_so_is_one_on_streams_and_cards(sim, name, cases_of):
    assert checks(sim, skewed(sim, name), cases_of) == {"accuracy", cases_of}
    assert checks(sim, skewed(sim, f"{name}_twin"), cases_of) == {"accuracy"}
    assert checks(sim, sim.suite("zoo::zeros_not_written"), cases_of) <= {"accuracy"}


def test_so_is_one_at_a_block_dim(cpu):
    groups = group_failures(cpu.results(cpu.suite("zoo::cores_behind_a_scale"), level="smoke"))
    (worse,) = (group for group in groups if group.check != "accuracy")
    assert worse.cause == "depends on blockDim"
    assert {result.block_dim for result in worse.members} == {3}


@pytest.mark.parametrize(("name", "added"), [("multiplies", set()), ("repeats", {"broadcasting"})])
def test_atens_rules_are_blamed_only_for_what_they_add(cpu, name, added):
    for dtypes in ('["float16", "float32"]', '["float16"]'):
        text = 'reference = "aten::mul"\nargs = { self = "*S", other = "*S" }\n'
        suite = cpu.suite(f"subjects::{name}_roughly", f"{text}sweep.dtype = {dtypes}")
        groups = group_failures(cpu.results(suite, "semantics"))
        assert {group.cause for group in groups if group.check != "accuracy"} == added


@pytest.mark.parametrize(
    "name", ["dropped_tail", "zeros_not_written", "uneven_split", "slope_lost"]
)
def test_an_op_that_is_only_wrong_gets_no_other_cause(cpu, name):
    assert checks(cpu, cpu.suite(f"zoo::{name}")) == {"accuracy"}


def test_nor_does_one_that_reads_old_memory_unless_its_answer_really_varies(cpu):
    suite = cpu.suite("zoo::workspace_not_cleared")
    # The check for leaks has malloc's own blocks, which may hold zeros once and not again.
    assert checks(cpu, replace(suite, checks_off=frozenset({"leaks"}))) == {"accuracy"}
    assert checks(cpu, suite, "leaks") <= {"accuracy", "repeats"}


def test_nor_does_one_whose_error_looks_smaller_in_a_coarser_dtype(cpu):
    text = 'reference = "aten::mul"\nargs = { self = "*S", other = "*S" }\n'
    text += 'sweep.dtype = ["float16", "bfloat16", "float32"]'
    suite = cpu.suite("subjects::multiplies_roughly", text)
    assert checks(cpu, suite, "order", "default") == {"accuracy"}


def test_a_call_that_is_wrong_alone_is_not_put_down_to_the_one_before(cpu):
    text = 'reference = "subjects:twice"\nargs.x = "*S"\nsweep.dtype = ["float16", "float32"]'
    results = cpu.results(cpu.suite("subjects::thrice_in_float32", text), "order", "smoke")
    (error,) = next(one for one in results if one.dtype == "float16").errors
    assert (error.check, error.cause) == ("accuracy", "wrong values")
    assert " on (float32, " in error.message


def test_precision_lost_in_a_new_order_each_time_is_one_cause(cpu):
    text = 'reference = "subjects:row_sum"\nargs.x = "M N"\nsweep.dtype = "half"\n'
    text += 'sweep.M = [64]\nsweep.N = [512]\nsweep.values = ["tiny"]\nsweep.block_dim = [1, 8]'
    results = cpu.results(cpu.suite("subjects::sums_in_half", text), level="smoke")
    # With equal rows, the first call may pass by luck.
    groups = group_failures(one for one in results if "expanded" not in one.case)
    assert {group.check for group in groups} == {"accuracy"}


@pytest.mark.parametrize(("ratio", "change", "adds"), [(15, 1.1, 0), (17, 1.1, 1), (1, 1.6, 1)])
def test_a_call_adds_something_if_it_is_far_worse_or_far_apart(ratio, change, adds):
    plain = torch.ones(100)
    call = call_giving(torch.cat([plain[1:], torch.tensor([change])]))
    assert len(already_wrong.check(call, [plain], ratio, poisoned=True)) == adds


def test_each_cause_is_shrunk_saved_and_shown(cpu, tmp_path):
    suite, runner = cpu.suite("zoo::view_behind_a_scale"), CaseRunner(cpu.project)
    case = next(one for one in cpu.cases(suite, "layouts") if "x_transposed" in one.id)
    diagnoser = Shrinker(runner, tmp_path)
    result = diagnoser.explain(suite, case, runner.run(suite, case), "again")

    shown = cards(group_failures([result]), 10)
    assert [card.check for card in shown] == ["accuracy", "layouts"]
    for card in shown:
        assert {"smallest", "script", "rerun"} <= dict(card.details).keys()
        assert "also" not in dict(card.details)
    text = failure_text(result, describe(suite, case))
    assert "when x is a transposed view" in text.splitlines()[0]
    assert text.count("smallest") == 2
