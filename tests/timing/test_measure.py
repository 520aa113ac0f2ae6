"""On the CPU's real clock, so these assert nothing about how long anything took."""

import pytest
import torch

import opharness
from opharness.device.interface import open_device
from opharness.machine.target import Target
from opharness.timing.peaks import peak_bytes_per_s, peak_flops_per_s
from opharness.timing.workload import duplicate


def test_a_timing_has_its_interval_count_and_bytes():
    x = torch.ones(1000)
    timing = opharness.measure(torch.add, x, x.clone(), budget_s=0.02)
    assert 0 < timing.low_us <= timing.time_us <= timing.high_us
    assert timing.samples >= 3
    assert (timing.bytes_moved, timing.cache, timing.launch_bound) == (12_000, "warm", False)


def test_an_in_place_op_gets_the_same_inputs_every_time_and_the_callers_are_kept():
    seen = set()

    def double(tensors, other):
        seen.add((tensors[0][0, 0].item(), tensors[0].stride()))
        tensors[0].mul_(other)

    x = torch.ones(4, 8)[:, 1::2]
    opharness.measure(double, [x], torch.tensor(2.0), budget_s=0.02)
    assert seen == {(1.0, (8, 2))}
    assert x.eq(1).all()


@pytest.mark.parametrize(
    "view", [lambda x: x.t(), lambda x: x[1:, 2:5], lambda x: x[1].expand(5, 6), lambda x: x[:0]]
)
def test_a_duplicate_keeps_values_and_strides(view):
    original = view(torch.arange(24.0).reshape(4, 6))
    copy = duplicate(original)
    assert torch.equal(copy, original)
    assert copy.stride() == original.stride()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((torch.ones(1),), {}, r"write measure\(op, x\)"),
        ((int,), {"cache": "hot"}, "'hot'"),
        ((int,), {"budget_s": 0}, "budget_s is 0"),
    ],
)
def test_bad_arguments_are_explained(arguments, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        opharness.measure(*arguments, **options)


def test_peaks_are_measured_once_and_only_for_floats():
    device = open_device(Target("cpu"))
    assert peak_bytes_per_s(device) == peak_bytes_per_s(device) > 0
    assert peak_flops_per_s(device, torch.float32) == peak_flops_per_s(device, torch.float32) > 0
    assert peak_flops_per_s(device, torch.int32) is None


def test_an_input_that_holds_nan_is_not_taken_for_an_output():
    x = torch.full((1000,), torch.nan)
    assert opharness.measure(torch.neg, x, budget_s=0.01).bytes_moved == 8000
