import pytest
import torch

from opharness.checks.calling.call import Call
from opharness.checks.calling.trial import Trial
from opharness.checks.memory.aliasing import Aliasing
from opharness.inputs.placement import place
from opharness.ops.parameters import parameters
from opharness.ops.schema import OpInfo
from opharness.suite import Suite
from tests.inputs.test_arguments import case_of

BOTH = "(Tensor(a!) x, Tensor(b!) y) -> "


@pytest.mark.parametrize(
    ("schema", "returned", "hint"),
    [
        ("(Tensor(a!) x) -> Tensor(a!)", "x", None),
        ("(Tensor(a!)? x=None) -> Tensor(a!)", "x", None),
        ("(Tensor(a) x) -> Tensor(a)", "x", None),
        ("(Tensor(a -> *) x) -> Tensor(a)[]", "xxx", None),
        ("(Tensor(a!)[] x) -> Tensor(a!)[]", "xx", None),
        ("(Tensor(a) x, Tensor(b) y) -> Tensor(a|b)", "y", None),
        (BOTH + "(Tensor(b!) first, Tensor(a!) second)", "yx", None),
        ("(Tensor(a!) x) -> Tensor", "x", "(Tensor(a!) x) -> Tensor(a!)"),
        ("(Tensor! x) -> Tensor", "x", "return nothing"),
        ("(Tensor(a) x) -> Tensor", "x", "return a copy"),
        ("(Tensor x) -> Tensor", "x", "(Tensor(a) x) -> Tensor(a)"),
        (BOTH + "Tensor(a!)", "y", "says that it is x"),
        (BOTH + "(Tensor(a!), Tensor(b!))", "yx", "says that it is x"),
        (BOTH + "(Tensor(a!), Tensor)", "xy", "return nothing"),
    ],
)
def test_a_result_may_be_only_the_input_that_shares_its_mark(schema, returned, hint):
    parsed = torch._C.parse_schema(f"t::op{schema}")
    op = OpInfo("t::op", schema, parameters(parsed), ("",) * len(parsed.returns))
    trial = Trial(Suite(op), "float32", {one.name: torch.ones(3) for one in op.parameters})
    arguments = place(case_of(None), trial.inputs, torch.device("cpu"))
    call = Call.read(trial, arguments, [arguments.values[name] for name in returned], None)
    found = list(Aliasing(op).check(call))
    if hint is None:
        assert found == []
    else:
        assert found[0].severity == "error" and hint in dict(found[0].details)["hint"]
