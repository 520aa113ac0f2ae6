"""The tests that opharness is compared with. They run in the device process."""

import torch

from opharness.compare import flatten
from opharness.inputs.arguments import make_inputs
from opharness.inputs.placement import place
from opharness.ops import references
from opharness.ops.discovery import caller, overload
from opharness.runner.jobs import Jobs
from opharness.suite.sweep.assembly import Assembler, Purpose
from opharness.suite.sweep.size_plan import plan_for

VENDORS_SHAPE = (8, 2048)
SIX_SHAPES = ((8, 2048), (1, 1), (3, 17), (64, 128), (127, 1000), (512, 512))


def vendor(device, suite):
    """As in the vendor's sample: one aligned shape, one dtype, torch.rand and assertRtolEqual."""
    from torch_npu.testing.testcase import TestCase

    case = _case(suite, suite.space.dtypes[0], VENDORS_SHAPE)
    inputs = _each_float(make_inputs(suite, case, 0), torch.rand_like)
    for actual, expected in _outputs(device, suite, case, inputs):
        TestCase().assertRtolEqual(actual, expected)


def careful(device, suite):
    """Six shapes in every dtype, values of both signs, and assert_close against float32."""
    for dtype in suite.space.dtypes:
        for shape in SIX_SHAPES:
            case = _case(suite, dtype, shape)
            for actual, expected in _outputs(device, suite, case, make_inputs(suite, case, 0)):
                # As loose as its author would have to make it for the twins to pass.
                loose = {"rtol": 1e-3, "atol": 1e-3} if actual.is_floating_point() else {}
                torch.testing.assert_close(actual, expected, **loose)


def opcheck(device, suite):
    """torch.library.opcheck, with those of its tests that the op's registrations allow."""
    if suite.op.is_function:
        return  # it takes registered ops alone
    case = _case(suite, suite.space.dtypes[0], SIX_SHAPES[3])
    arguments = place(case, make_inputs(suite, case, 0), device.torch_device).values
    tests = ["test_schema", *["test_faketensor", "test_aot_dispatch_dynamic"] * suite.op.has_meta]
    if suite.op.has_backward:
        arguments = _each_float(arguments, torch.Tensor.requires_grad_)
    torch.library.opcheck(overload(suite.op.name), tuple(arguments.values()), test_utils=tests)


class PeerJobs(Jobs):
    def verdict(self, peer, suite):
        """Why the peer's test fails, or None."""
        torch.manual_seed(0)
        try:
            globals()[peer](self.device, suite)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return None


def _case(suite, dtype, shape):
    rows, width = shape
    declared = suite.space.geometry.sizes
    sizes = {  # no two alike, so that none passes for another
        size.name: shape if size.starred else min(width + 16 * (at - 1), size.domain.most)
        for at, size in enumerate(declared)
    }
    if not declared[0].starred:
        sizes[declared[0].name] = rows if len(declared) > 1 else rows * width
    point = plan_for(suite.space.geometry).completed(sizes)
    choices = tuple(option[0] for option in suite.space.options)
    return Assembler(suite).cases(dtype, point, choices, Purpose(), [None])[0]


def _each_float(arguments, change):
    return {
        name: change(value) if torch.is_tensor(value) and value.is_floating_point() else value
        for name, value in arguments.items()
    }


def _outputs(device, suite, case, inputs):
    arguments = place(case, inputs, device.torch_device).values
    actual = flatten(caller(suite.op)(**arguments))
    wide = _each_float(inputs, lambda tensor: tensor.to(torch.float32, copy=True))
    expected = flatten(references.resolve(suite.reference, suite.op)(**wide))
    for name in (one.name for one in suite.op.parameters if one.mutated):
        actual.append(arguments[name])
        expected.append(wide[name])
    return [(one.cpu(), other.to(one.dtype)) for one, other in zip(actual, expected, strict=True)]
