"""The guard allocator, streams and cards, under the real torch_npu."""

import pytest

from tests.checks.test_checks import ONE, SOUND, TWICE


@pytest.mark.parametrize("name", ["cached_workspace", "view", "picky", "writes_out", "masked"])
def test_a_sound_op_never_fails(sim, name):
    results = list(sim.results(sim.suite(f"subjects::{name}", SOUND[name]), level="smoke"))
    assert [(result.case, result.errors) for result in results if result.errors] == []
    assert "skipped" not in {result.outcome for result in results}


def test_a_refusal_keeps_its_message_under_the_guard_allocator(sim):
    result = next(sim.results(sim.suite("subjects::picky", SOUND["picky"]), "layouts"))
    assert result.outcome == "unsupported" and "contiguous only" in result.reason


@pytest.mark.parametrize(("extra", "severity"), [(1, "warning"), (48, "warning"), (49, "error")])
def test_a_write_in_canns_padding_is_a_warning(sim, extra, severity):
    # 144 bytes are rounded up to 160, and 32 more follow.
    result = next(sim.results(sim.suite("subjects::overruns", f"{ONE}args.extra = [{extra}]")))
    (finding,) = result.findings
    assert finding.severity == severity and f"up to {extra} bytes past" in finding.message


@pytest.mark.parametrize(
    ("name", "check", "words"),
    [
        ("zoo::zeros_not_written", "accuracy", "is wrong"),
        ("zoo::workspace_never_grows", "accuracy", "past the end of its workspace"),
        ("zoo::padding_index", "accuracy", "before the start of argument cache"),
        ("zoo::reads_past_the_end", "accuracy", "the memory round its inputs"),
        ("zoo::keeps_its_tiling", "leaks", "512 bytes a call"),
        ("zoo_ascendc::one_tiling_buffer", "graph", "replayed after a call on"),
        ("zoo::one_pinned_tiling", "graph", "replayed after a call on"),
        ("zoo::evicted_tiling", "graph", "when a graph is replayed after"),
        ("zoo::workspace_replaced", "graph", "overwrites another tensor"),
        ("zoo::default_stream", "graph", "replayed on new values"),
        ("zoo::current_card", "second_card", "returns a tensor on"),
        ("zoo_ascendc::dropped_tail", "accuracy", "is wrong"),
        ("zoo_ascendc::workspace_freed", "asynchrony", "is wrong in"),  # its output takes the block
    ],
)
def test_the_fault_is_found_and_its_twin_passes(sim, name, check, words):
    assert words in sim.first_failure(sim.suite(name), check).errors[0].message
    outcomes = {one.outcome for one in sim.results(sim.suite(f"{name}_twin"), check, "smoke")}
    assert outcomes - {"unsupported"} == {"passed"}


@pytest.mark.parametrize(
    "name", ["zoo::default_stream", "zoo::own_stream", "zoo_ascendc::overtakes_queue"]
)
def test_a_launch_out_of_turn_is_found(sim, name):
    failure = sim.first_failure(sim.suite(name), "asynchrony")
    assert failure is not None and failure.errors[0].check == "asynchrony"
    assert {one.outcome for one in sim.results(sim.suite(f"{name}_twin"), "asynchrony")} == {
        "passed"
    }


@pytest.mark.parametrize(
    ("name", "outcome", "words"),
    [
        ("atomics", "unsupported", "it makes a synchronous copy, at subjects.py:"),
        ("from_pageable_memory", "unsupported", "memory that is not pinned"),
        ("ignores_a_refused_copy", "unsupported", "it makes a synchronous copy"),
        ("cached_workspace", "passed", ""),
    ],
)
def test_an_op_that_cannot_be_captured_says_why_and_harms_no_other(sim, name, outcome, words):
    text = SOUND.get(name, SOUND["picky"])
    (result,) = sim.results(sim.suite(f"subjects::{name}", text), "graph")
    assert (result.outcome, result.errors) == (outcome, ()) and words in result.reason
    assert next(sim.results(sim.suite("zoo::default_stream_twin"), "graph")).outcome == "passed"


@pytest.mark.parametrize(("twin", "outcome"), [("", "failed"), ("_twin", "passed")])
def test_given_calls_are_replayed_among_each_other_with_no_reference(sim, twin, outcome):
    suite = sim.given(f"zoo::one_tiling_buffer{twin}", (4, 9), (4, 20))
    assert [one.outcome for one in sim.results(suite, "graph")] == [outcome] * 2


def test_a_seed_that_a_graph_freezes_is_a_warning(sim):
    suite = sim.suite("subjects::seeded_by_the_host", ONE + "nondeterministic = true")
    (result,) = sim.results(suite, "graph")
    assert (result.outcome, [one.cause for one in result.findings]) == ("passed", ["frozen seed"])


def test_a_leak_behind_torchs_back_is_found(sim):
    failure = sim.first_failure(sim.suite("subjects::leaks_from_the_runtime", ONE + TWICE), "leaks")
    assert "leaks about 1,056 bytes a call" in failure.errors[0].message
