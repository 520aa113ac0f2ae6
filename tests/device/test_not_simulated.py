"""An op that needs what the simulator lacks says so, never passes, and costs no other op."""

import pytest

XFAIL = 'xfail = [{ reason = "known" }]'


@pytest.mark.parametrize(
    ("op", "name"),
    [
        ("needs_the_op_library", "npu::npu_transpose"),
        ("remembers_its_fallback", "npu::npu_transpose"),
        ("groups_captured_tasks", "aclmdlRICaptureTaskGrpBegin"),
        ("ignores_a_status", "aclmdlUnload"),
        ("lacks_where_nothing_catches", "aclmdlCreateDesc"),
    ],
)
def test_it_is_neither_passed_nor_excused_nor_refused(bench, op, name):
    for more, changes in [("", {}), (XFAIL, {}), ("", {"probe": True})]:
        result = bench.run(bench.suite(op, more), **changes)
        assert (result.outcome, result.errors) == ("not_simulated", ())
        assert result.reason.startswith(f"not simulated: {name}")
    assert bench.run(bench.suite("sound")).outcome == "passed"


def test_the_process_is_kept(bench):
    process = bench.project.supervisor.ready("guarded")
    bench.run(bench.suite("needs_the_op_library"))
    assert bench.project.supervisor.ready("guarded") is process
