"""A run with no pytest: cases that no sweep made."""

import dataclasses

import pytest
import torch

from opharness.history import read_run
from opharness.runner.manifest import Planned
from opharness.runner.project import Options, Project
from opharness.runner.record import Terms
from opharness.runner.run import Run
from opharness.suite import Case, Suite, TensorSpec
from tests.plugin.conftest import PRELUDE

OPS = """
@op("(Tensor x) -> Tensor")
def sound(x):
    return -x

@op("(Tensor x) -> Tensor")
def ignores_the_offset(x):
    return -x.as_strided(x.shape, x.stride(), 0)

@op("(Tensor x) -> Tensor")
def wrong_at_seven(x):
    return torch.where(x == 7, x, -x)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    (root / "ops.py").write_text(PRELUDE + OPS)
    (root / "pyproject.toml").write_text('[tool.opharness]\nload = ["ops.py"]\n')
    with Project(root, Options("cpu")) as it:
        yield it


def run_call(project, reports, op, spec):
    call = Case("call", "correctness", "float32", (), (("x", spec),), given=True)
    suite = Suite(project.describe(f"demo::{op}"), "calls", reference="aten::neg", calls=(call,))
    run = Run(project, Terms(reports))
    conclusion = run.complete([(suite, case) for case in run.plan.cases(suite).values()])
    assert run.plan.find(Planned.of(suite, call)) == (suite, call)
    return conclusion, {one.case: one for one in read_run(conclusion.report.parent).results}


@pytest.mark.parametrize("strides", [(20, 3), (1, 4), (1, 1), (0, 2), (0, 0)])
def test_a_given_call_keeps_its_strides_and_offset(project, tmp_path, strides):
    spec = TensorSpec((4, 5), "float32", strides=strides, offset=2)

    sound, results = run_call(project, tmp_path / "sound", "sound", spec)

    assert sound.verdict.exit_status == 0
    assert {"call", "call-repeats", "call-order", "call-leaks"} <= {
        name for name, result in results.items() if result.outcome == "passed"
    }
    assert results["call"].sizes == f"x=float32[4, 5] at 2 with strides {strides}"


def test_a_fault_in_a_given_call_fails_the_run_and_gets_a_script(project, tmp_path):
    spec = TensorSpec((4, 5), "float32", strides=(20, 3), offset=2)

    conclusion, results = run_call(project, tmp_path, "ignores_the_offset", spec)

    assert (conclusion.verdict.exit_status, results["call"].outcome) == (1, "failed")
    assert "reproduce.py" in dict(results["call"].errors[0].details)["script"]


def test_stored_values_reach_the_op_and_a_bad_file_is_named(project, tmp_path):
    drawn = TensorSpec((3,), "float32")
    torch.save(torch.tensor([1.0, 7.0, 3.0]), tmp_path / "x.pt")
    torch.save(torch.zeros(4), tmp_path / "longer.pt")

    def first(file):
        spec = dataclasses.replace(drawn, stored=file and tmp_path / file)
        return run_call(project, tmp_path / f"{file}-run", "wrong_at_seven", spec)[1]["call"]

    assert first(None).outcome == "passed"
    assert "wrong in 1 of 3" in first("x.pt").errors[0].message
    assert (
        "longer.pt holds torch.float32[4], not float32[3]" in first("longer.pt").errors[0].message
    )
    assert "absent.pt holds no tensor" in first("absent.pt").errors[0].message
