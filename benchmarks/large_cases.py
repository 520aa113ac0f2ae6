"""A whole passing case of 64M elements, beside one float64 run of its reference.

Each side runs in a fresh device process on `cpu`, so that its peak memory is its own. Linux only.
"""

import argparse
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from opharness.device.protocol import job
from opharness.runner.case_runner import CaseRunner
from opharness.runner.project import JOBS, Options, Project
from opharness.suite.sweep.all_cases import all_cases

OPS = """
import torch

def add(x, y):
    return x + y

def softmax(x):
    return x.softmax(-1)

def swiglu(x, y):
    return torch.nn.functional.silu(x) * y

def rms_norm(x, w):
    return (x.float() * (x.float().square().mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype) * w

def rope(x, cos, sin):
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)

def quantise(x):
    scale = x.float().abs().amax(-1, keepdim=True) / 127
    return (x.float() / scale).round().to(torch.int8), scale

def by_rows(function):
    # As a kernel works: a few rows at a time, with no temporary of the tensor's size.
    def run(*tensors):
        outputs = None
        for start in range(0, len(tensors[0]), 16):
            rows = slice(start, start + 16)
            parts = function(*(one[rows] if one.dim() > 1 else one for one in tensors))
            parts = parts if isinstance(parts, tuple) else (parts,)
            outputs = outputs or [one.new_empty(len(tensors[0]), one.shape[1]) for one in parts]
            for output, part in zip(outputs, parts):
                output[rows] = part
        return tuple(outputs) if len(outputs) > 1 else outputs[0]
    return run

library = torch.library.Library("large", "DEF")
for function in (add, softmax, swiglu, rms_norm, rope, quantise):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    returns = "(Tensor, Tensor)" if function is quantise else "Tensor"
    library.define(f"{function.__name__}({', '.join('Tensor ' + n for n in names)}) -> {returns}")
    library.impl(function.__name__, by_rows(function), "CPU")
"""
MEASURING = """
import time, torch
from opharness.checks.calling.trial import Trial
from opharness.compare.reference_runs import Reference
from opharness.runner.jobs import Jobs

class Measuring(Jobs):
    def status(self):
        return open("/proc/self/status").read()

    def once_in_float64(self, suite, case):
        trial = Trial.of(suite, case, 0)
        started = time.perf_counter()
        Reference(trial.reference, trial.inputs).run(torch.float64)
        return time.perf_counter() - started
"""
TURN = '{ shape = "M N/2", range = [-1, 1] }'
ARGUMENTS = {
    "add": 'x = "M N", y = "M N"',
    "softmax": 'x = "M N"',
    "swiglu": 'x = "M N", y = "M N"',
    "rms_norm": 'x = "M N", w = "N"',
    "rope": f'x = "M N", cos = {TURN}, sin = {TURN}',
    "quantise": 'x = "M N"',
}


def megabytes(project: Project, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", project.call(job(JOBS.status)))[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=8192, help="of the square tensors")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("ops", nargs="*", default=list(ARGUMENTS))
    options = parser.parse_args()
    root = Path(tempfile.mkdtemp())
    (root / "pyproject.toml").write_text('[tool.opharness]\nload = ["ops"]\n')
    (root / "ops.py").write_text(OPS)
    (root / "measuring.py").write_text(MEASURING)
    sys.path.append(str(root))

    print(f"{'':10} {'float64 run':>18} {'whole case':>18} {'time':>6} {'memory':>7}")
    with Project(root, Options(device="cpu")) as project:
        project.jobs = "measuring:Measuring"
        for name in options.ops:
            (path := root / f"{name}.toml").write_text(
                f'op = "large::{name}"\nreference = "ops:{name}"\nargs = {{ {ARGUMENTS[name]} }}\n'
                f'sweep = {{ dtype = "{options.dtype}", M = {options.side}, N = {options.side} }}'
            )
            suite = project.suite(path)
            case = all_cases(suite)[0]

            project.supervisor.replace()
            idle = megabytes(project, "VmRSS")
            seconds = project.call(job(JOBS.once_in_float64, suite, case))
            theirs = seconds, megabytes(project, "VmHWM") - idle

            project.supervisor.replace()
            idle, started = megabytes(project, "VmRSS"), time.perf_counter()
            result = CaseRunner(project).run(suite, case)
            ours = time.perf_counter() - started, megabytes(project, "VmHWM") - idle
            assert result.outcome == "passed", result.findings

            cells = " ".join(f"{seconds:7.1f} s {size:5.0f} MB" for seconds, size in (theirs, ours))
            ratios = f"{ours[0] / theirs[0]:5.1f}× {ours[1] / theirs[1]:6.1f}×"
            print(f"{name:10} {cells} {ratios}", flush=True)
    shutil.rmtree(root)


if __name__ == "__main__":
    main()
