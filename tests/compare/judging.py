"""Short ways to put an output before the comparator."""

import torch

from opharness.compare import Context, compare, compare_all, expect, flatten
from opharness.ops.schema import OpInfo
from opharness.suite.tolerance import Tolerance

OP = OpInfo("test::op", "test::op(Tensor x) -> Tensor", (), ("",))
FLOATS = (torch.float16, torch.bfloat16, torch.float32)


def randn(*shape, dtype=torch.float16, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def expected_of(reference, *inputs):
    named = {f"x{place}": value for place, value in enumerate(inputs)}
    (expected,) = expect(lambda **given: reference(*given.values()), named, OP)
    return expected


def judge(actual, reference, *inputs, context=None, **tolerance):
    return compare(actual, expected_of(reference, *inputs), Tolerance(**tolerance), context)


def errors(actual, reference, *inputs, **options):
    findings = judge(actual, reference, *inputs, **options).findings
    return [finding for finding in findings if finding.severity == "error"]


def findings_of(actuals, reference, *inputs, atomic=False, **tolerance):
    """On all outputs together, as indices must be judged."""
    named = {f"x{place}": value for place, value in enumerate(inputs)}
    expected = expect(lambda **given: reference(*given.values()), named, OP, atomic)
    tolerances = [Tolerance(**tolerance)] * len(expected)
    return list(compare_all(flatten(actuals), expected, tolerances).findings)


def checks(actual, reference, *inputs, **options):
    return [finding.check for finding in judge(actual, reference, *inputs, **options).findings]


def stepped(tensor, steps):
    """Each element that many values further from zero."""
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[tensor.itemsize]
    return (tensor.view(bits) + torch.as_tensor(steps).to(bits)).view(tensor.dtype)


NO_BIAS = Context(bias=False)
