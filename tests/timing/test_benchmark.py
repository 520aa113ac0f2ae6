"""Benchmark cases of a suite, on the CPU. Nothing is asserted about how long anything took."""

import pytest
import torch

from opharness.device.interface import open_device
from opharness.device.subject import Subject
from opharness.inputs.arguments import make_inputs
from opharness.machine.target import Target
from opharness.ops.discovery import describe
from opharness.suite.reading.binding import bind, read_suite
from opharness.suite.reading.settings import load_settings
from opharness.suite.sweep.all_cases import all_cases
from opharness.timing.benchmark import measure_case, workload_of

SUITE = """
op = "timing_test::scale"
reference = "aten::neg_"
[args]
x = "N"
[sweep]
dtype = ["float32"]
block_dim = [4]
[[benchmark]]
N = 1000
[timing]
budget = 0.02
"""
calls = []


def scale(x, block_dim):
    calls.append((x.sum().item(), block_dim))
    x.mul_(2)


def refuse(x):
    raise ValueError("no such kernel")


library = torch.library.Library("timing_test", "DEF")
library.define("scale(Tensor(a!) x, int block_dim) -> ()")
library.impl("scale", scale, "CPU")


@pytest.fixture
def measure(tmp_path):
    def measure(settings=""):
        path = tmp_path / "scale.toml"
        path.write_text(SUITE + settings)
        file = read_suite(path, tmp_path, load_settings(tmp_path))
        suite = bind(file, describe("timing_test::scale"))
        case = next(case for case in all_cases(suite, "default") if case.kind == "benchmark")
        calls.clear()
        subject = Subject(suite, open_device(Target("cpu")))
        return measure_case(subject, case, workload_of(subject, case, make_inputs(suite, case, 0)))

    return measure


def test_an_in_place_op_sees_the_same_input_and_its_block_dim_in_every_sample(measure):
    timing, findings = measure()
    assert len(calls) > timing.samples >= 3
    assert set(calls) == {(calls[0][0], 4)}
    assert (timing.bytes_moved, timing.flops, timing.baseline_us) == (8000, None, None)
    assert findings == ()


def test_the_formula_the_peaks_and_the_baseline_are_recorded(measure):
    timing, findings = measure('flops = "3 * N"\nbaseline = "aten::neg_"')
    assert timing.flops == 3000
    assert min(timing.peak_bytes_per_s, timing.peak_flops_per_s, timing.baseline_us) > 0
    assert findings == ()


def test_a_failing_baseline_costs_only_the_speed_up(measure):
    timing, (finding,) = measure(f'baseline = "{__name__}:refuse"')
    assert timing.time_us > 0 and timing.baseline_us is None
    assert finding.severity == "warning" and "no such kernel" in finding.message
