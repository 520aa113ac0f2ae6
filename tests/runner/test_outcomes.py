import dataclasses
import os
import signal

import pytest

from opharness.runner.attempt import Attempt
from opharness.runner.block_dim_effect import with_effect
from opharness.runner.case_runner import CaseRunner
from opharness.runner.project import Options, Project
from opharness.runner.shrinking import Shrinker
from opharness.suite.sweep.all_cases import all_cases
from tests.plugin.conftest import PRELUDE, wait_until

OPS = """
calls = []

@op("(Tensor x) -> Tensor")
def sound(x):
    return -x

@op("(Tensor x) -> Tensor")
def refuses(x):
    raise ValueError("no, thank you")

@op("(Tensor x) -> Tensor")
def greedy(x):
    return x.new_empty(1 << 36)

@op("(Tensor x) -> Tensor")
def tires(x):
    calls.append(1)
    return -x if len(calls) < 30 else x.clone()

@op("(Tensor x) -> Tensor")
def wrong_past_20(x):
    return -x if x.numel() <= 20 else x.clone()

@op("(Tensor x) -> Tensor")
def wedges(x):
    with open(os.environ["OPHARNESS_SIM_DEAD_CARDS"], "w") as dead:
        dead.write(str(x.device.index))
    os.abort()
"""
NO_GUARDS = """
import os
from opharness.runner.jobs import Jobs

class Unguarded(Jobs):
    def open(self, target, card, allocator):
        return super().open(target, card, allocator) if allocator == "stock" else os._exit(1)
"""


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    (root / "suites").mkdir()
    (root / "ops.py").write_text(PRELUDE + OPS)
    (root / "pyproject.toml").write_text('[tool.opharness]\nload = ["ops.py"]\n')
    with Project(root, Options("sim")) as project:
        yield CaseRunner(project)


def first_case(runner, op, reference="aten::neg", **changes):
    path = runner.project.root / "suites" / f"{op}-{len(reference)}.toml"
    path.write_text(
        f'op = "demo::{op}"\nreference = "{reference}"\n[args]\nx = "N"\n'
        '[sweep]\ndtype = ["float32"]\nN = { max = 2000 }\n'
    )
    suite = runner.project.suite(path)
    return suite, dataclasses.replace(all_cases(suite, "smoke")[0], **changes)


def checks(result):
    return result.outcome, [finding.check for finding in result.errors]


def test_only_a_probe_may_be_refused(runner):
    declared = runner.run(*first_case(runner, "refuses"))
    probed = runner.run(*first_case(runner, "refuses", probe=True))

    assert checks(declared) == ("failed", ["call"])
    assert checks(probed) == ("unsupported", [])
    assert "no, thank you" in probed.reason


def test_out_of_memory_is_no_fault_and_keeps_the_process(runner):
    suite, case = first_case(runner, "greedy", kind="benchmark")
    process = runner.project.supervisor.ready()

    assert checks(runner.run(suite, case)) == ("failed", ["out_of_memory"])
    assert runner.project.supervisor.ready() is process


def test_a_known_failure_is_xfailed_and_says_when_it_passes(runner):
    failing = runner.run(*first_case(runner, "wrong_past_20", xfail="known"))
    passing = runner.run(*first_case(runner, "sound", xfail="known"))

    assert (failing.outcome, failing.reason) == ("xfailed", "known")
    assert (passing.outcome, [one.check for one in passing.findings]) == ("passed", ["xfail"])


def test_a_wrong_result_earns_no_timing(runner):
    right = runner.run(*first_case(runner, "sound", kind="benchmark"))
    wrong = runner.run(*first_case(runner, "wrong_past_20", kind="benchmark"))

    assert right.timing.time_us > 0
    assert (wrong.outcome, wrong.timing) == ("failed", None)


def test_a_reference_that_raises_is_blamed_and_not_the_op(runner):
    (runner.project.root / "bad.py").write_text("def f(x):\n    return x.no_such_method()\n")

    result = runner.run(*first_case(runner, "sound", reference="bad:f"))

    assert checks(result) == ("failed", ["suite"])
    assert "no_such_method" in result.errors[0].message


def test_a_known_failure_does_not_excuse_a_broken_reference(runner):
    (runner.project.root / "bad.py").write_text("def f(x):\n    return x.no_such_method()\n")

    assert runner.run(*first_case(runner, "sound", "bad:f", xfail="known")).outcome == "failed"


def test_an_allocator_that_cannot_start_is_not_blamed_on_the_card(runner, tmp_path, monkeypatch):
    (tmp_path / "unguarded.py").write_text(NO_GUARDS)
    monkeypatch.syspath_prepend(tmp_path)
    with Project(runner.project.root, Options("sim")) as project:
        project.jobs = "unguarded:Unguarded"
        own = CaseRunner(project)

        result = own.run(*first_case(own, "sound"))

        assert (result.outcome, result.findings[0].cause) == ("passed", "guard bands not run")
        assert not project.supervisor.seat.set_aside


def test_a_block_dim_that_nothing_reads_fails(runner):
    result = runner.run(*first_case(runner, "sound", block_dim=4))

    assert (checks(result), result.block_dim_effect) == (("failed", ["block_dim"]), "ignored")


@pytest.mark.parametrize(
    ("asked", "launched", "optional", "expected"),
    [
        (True, {4}, False, ("confirmed", False, False)),
        (True, set(), False, ("confirmed", False, False)),
        (None, set(), False, ("unknown", False, False)),
        (False, set(), True, ("unknown", False, False)),
        (False, {4}, False, ("ignored", True, False)),
        (None, {8}, False, ("ignored", True, False)),
        (True, {2}, False, ("ignored", False, True)),
    ],
)
def test_the_effect_of_four_blocks(asked, launched, optional, expected):
    attempt = with_effect(Attempt(), 4, asked=asked, launched=launched, optional=optional)

    assert (attempt.block_dim_effect, bool(attempt.errors), bool(attempt.skipped)) == expected


def test_a_failure_is_shrunk_once_for_each_cause(runner, tmp_path):
    suite, case = first_case(runner, "wrong_past_20")
    result, diagnoser = runner.run(suite, case), Shrinker(runner, tmp_path)

    first, second = (diagnoser.explain(suite, case, result, "again") for _ in range(2))

    smallest = dict(first.errors[0].details)["smallest"]
    assert 20 < int(smallest.rpartition("=")[2]) <= 33
    assert "smallest" not in dict(second.errors[0].details)
    assert len(list(tmp_path.glob("*/*.py"))) == 1


def test_a_failure_that_needs_earlier_calls_stays_a_failure_and_says_so(runner, tmp_path):
    suite, case = first_case(runner, "tires")
    results = [runner.run(suite, case) for _ in range(30)]

    explained = Shrinker(runner, tmp_path).explain(suite, case, results[-1], "again")

    assert (results[0].outcome, explained.outcome) == ("passed", "failed")
    assert "earlier calls" in dict(explained.errors[0].details)["alone"]


def test_processes_killed_between_cases_cost_nothing(runner):
    suite, case = first_case(runner, "sound", kind="benchmark")
    process = runner.project.supervisor.ready()

    os.killpg(os.getpgid(process.pid), signal.SIGKILL)
    wait_until(lambda: not process.alive)

    assert runner.run(suite, case).outcome == "passed"


def test_a_card_that_stops_answering_is_set_aside_and_another_takes_over(runner, dead_cards):
    with Project(runner.project.root, Options("sim")) as project:
        own = CaseRunner(project)

        wedged = own.run(*first_case(own, "wedges"))
        after = own.run(*first_case(own, "sound"))

        assert checks(wedged) == ("failed", ["card", "crash"])
        assert [str(card) for card in project.supervisor.seat.set_aside] == [wedged.card]
        assert (after.outcome, after.card != wedged.card) == ("passed", True)
