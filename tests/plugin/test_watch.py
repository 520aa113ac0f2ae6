"""--opharness-watch, on tests that know nothing of opharness."""

import pytest

from tests.plugin.conftest import PATIENCE_S, PRELUDE

OPS = """
import sibling

@op("(Tensor x) -> Tensor")
def sound(x): return x * sibling.TWO

@op("(Tensor x) -> Tensor")
def drops_tail(x):
    y = torch.empty(x.shape)
    y[: len(x) // 8 * 8] = x[: len(x) // 8 * 8]
    return y

@op("(Tensor x) -> Tensor")
def ignores_strides(x): return x.as_strided(x.shape, (x.shape[1], 1)).clone()

@op("(Tensor table, Tensor rows, Tensor lengths, int[] dims, float? cap=None) -> Tensor")
def lookup(table, rows, lengths, dims, cap=None):
    assert lengths.sum() == len(rows) and rows.max() < len(table)
    return table[rows].sum(dims)

@op("(Tensor x) -> Tensor")
def noisy(x): return x + torch.rand(x.shape)

@op("(Tensor x) -> Tensor")
def needs_a_model(x): return x * STATE["scale"]

@op("(Tensor x, int handle) -> Tensor")
def takes_a_pointer(x, handle): return x * ctypes.c_float.from_address(handle).value

@op("(Tensor(a!) out) -> ()")
def overwrites(out): out.fill_(3)

@op("(Tensor(a!) table) -> ()")
def writes_through(table): ctypes.c_float.from_address(int(table)).value = 2

@op("(Tensor x) -> Tensor")
def in_a_child(x): return x.mul_(2).clone()

@op("(Tensor x) -> Tensor")
def on_import(x): return x.mul_(2).clone()

@op("(Tensor x) -> Tensor")
def known_fault(x): return x.mul_(2).clone()

@op("(Tensor x) -> Tensor")
def is_wrong(x): return x + 1

STATE = {}
"""

TESTS = """
import ctypes, os, subprocess, sys, unittest
import pytest, torch
import demo_ops

ops = torch.ops.demo
ops.on_import(torch.ones(3))

def test_many_sizes():
    for n in range(1, 120):
        ops.sound(torch.ones(n))
    ops.sound.default(x=torch.ones(4, dtype=torch.float64))

def test_tail():
    for n in (16, 19):
        x = torch.rand(n)
        assert torch.equal(ops.drops_tail(x)[:16], x[:16])

class Old(unittest.TestCase):
    def test_strides(self):
        ops.ignores_strides(torch.rand(4, 6))

def test_indices():
    for lengths in ([30, 70], [99, 1], [99, 1]):
        ops.lookup(torch.rand(3, 8), torch.arange(100) % 3, torch.tensor(lengths), [1])
    with pytest.raises(AssertionError):
        ops.lookup(torch.rand(3, 8), torch.arange(7), torch.tensor([1]), [1])

def test_what_cannot_be_repeated():
    ops.noisy(torch.rand(8))
    demo_ops.STATE["scale"] = 2
    ops.needs_a_model(torch.rand(8))
    value = ctypes.c_float(2)
    ops.takes_a_pointer(torch.rand(8), ctypes.addressof(value))
    ops.overwrites(torch.tensor([ctypes.addressof(value)]))  # as torch.empty may leave it
    ops.writes_through(torch.tensor([ctypes.addressof(value)]))

def test_child():
    code = "import demo_ops, torch; torch.ops.demo.in_a_child(torch.ones(3))"
    subprocess.run([sys.executable, "-c", code], cwd=os.path.dirname(__file__), check=True)

@pytest.mark.xfail(reason="it is known")
def test_known():
    ops.known_fault(torch.ones(3))

def test_reference():
    ops.is_wrong(torch.rand(8))
"""


def watch(project, *arguments):
    return project.pytester.runpytest_subprocess(
        "--opharness-watch", "-rfs", *arguments, timeout=PATIENCE_S
    )


@pytest.fixture
def unconfigured(project):
    project.write("tests/demo_ops.py", PRELUDE + OPS)
    project.write("tests/sibling.py", "TWO = 2")
    project.write("tests/test_demo.py", TESTS)
    project.write("references/is_wrong.py", "def is_wrong(x): return x + 2")
    project.write("pytest.ini", "")
    return project


def test_passing_tests_fail_for_their_calls_faults_and_for_nothing_else(unconfigured):
    done = watch(unconfigured, "--opharness-device=cpu")

    assert done.ret == 1
    done.assert_outcomes(passed=3, failed=5, xfailed=1)
    results, info = unconfigured.results(), unconfigured.info()
    faults = {
        (one["op"], dict(finding["details"])["caller"].partition("::")[2], finding["check"])
        for one in results
        for finding in one["findings"][: one["outcome"] == "failed"]
    }
    assert faults >= {
        ("demo::drops_tail", "test_tail", "memory"),
        ("demo::ignores_strides", "Old::test_strides", "layouts"),
        ("demo::in_a_child", "test_child", "memory"),
        ("demo::on_import", "on_import", "memory"),
        ("demo::is_wrong", "test_reference", "accuracy"),
    }
    assert len({op for op, *_ in faults}) == 5
    done.stdout.fnmatch_lines(["*rerun*pytest --opharness-watch*tests/test_demo.py::test_tail"])

    def plain_calls(op):
        return [one for one in results if one["op"] == op and one["case"].count("-") == 2]

    assert [one["dtype"] for one in plain_calls("demo::sound")] == 100 * ["float32"] + ["float64"]
    assert [one["outcome"] for one in plain_calls("demo::lookup")] == ["passed", "passed"]
    assert [one["outcome"] for one in plain_calls("demo::known_fault")] == ["xfailed"]
    assert [one["outcome"] for one in plain_calls("demo::overwrites")] == ["passed"]
    assert not info["errors"]
    done.stdout.fnmatch_lines_random(
        [
            "*note: demo::sound met the bound of 100 distinct calls*",
            "*note: demo::needs_a_model could not be checked again*scale*",
            "*note: demo::takes_a_pointer*takes an address as handle*",
            "*note: demo::writes_through*takes an address as table*",
        ]
    )


def test_workers_send_what_they_find_and_a_suite_has_its_say(unconfigured):
    unconfigured.write("pyproject.toml", '[tool.opharness]\nload = ["tests/demo_ops.py"]')
    suite = 'op = "demo::drops_tail"\nargs.x = "N"\nxfail = [{ reason = "x", check = "memory" }]'
    unconfigured.write("suites/tail.toml", suite)

    done = watch(unconfigured, "--opharness-device=cpu", "-n1", "-k", "tail or strides")

    done.assert_outcomes(passed=1, failed=1)
    seen = {(op, outcome) for (op, _), outcome in unconfigured.outcomes().items()}
    assert {("demo::drops_tail", "xfailed"), ("demo::ignores_strides", "failed")} <= seen


def test_tests_that_call_no_op_vouch_for_nothing(project):
    project.write("test_nothing.py", "def test_it(): pass")
    done = watch(project, "--opharness-device=cpu")
    assert done.ret == 1
    done.stdout.fnmatch_lines(["*No call to one of your ops was checked*"])


KERNELS = """#include "kernel_operator.h"
using namespace AscendC;
__global__ __vector__ void clash(__gm__ float* y) { y[0] = GetBlockIdx(); }
__global__ __vector__ void cube(__gm__ float* y) { Mmad(y); }
extern "C" void run_clash(int blocks, void* stream, float* y) { clash<<<blocks, 0, stream>>>(y); }
extern "C" void run_cube(int blocks, void* stream, float* y) { cube<<<blocks, 0, stream>>>(y); }
"""
BUILD = """cmake_minimum_required(VERSION 3.16)
find_package(ASC REQUIRED)
project(kernels LANGUAGES ASC CXX)
add_library(kernels SHARED kernels.asc)
message("$ENV{SET_BY_TESTS}")
"""
LAUNCHES = """
def launch(name, y, blocks):
    path = next(line.split()[-1] for line in open("/proc/self/maps") if "libkernels" in line)
    pointers = (torch.npu.current_stream().npu_stream, y.data_ptr())
    getattr(ctypes.CDLL(path), name)(blocks, *map(ctypes.c_void_p, pointers))

@op("(Tensor(a!) y, Tensor blocks) -> ()")
def clash(y, blocks):
    if not (y.is_contiguous() and y.device.index == 0 and blocks.is_cpu):
        raise ValueError("not supported")
    launch("run_clash", y, int(blocks))
"""
UNTRACED = """op = "demo::clash"
args = { y = "N", blocks = "1" }
checks.compile = false  # tracing would take half of the test's time
"""
ON_THE_SIMULATOR = """
import torch

def test_one_block(): torch.ops.demo.clash(torch.ones(8).npu(), torch.tensor(1))
def test_two_blocks(): torch.ops.demo.clash(torch.ones(8).npu(), torch.tensor(2))
def test_the_same_again(): torch.ops.demo.clash(torch.ones(8).npu(), torch.tensor(2))

def test_lacking():
    import ops
    y = torch.ones(8).npu()
    ops.launch("run_cube", y, 1)
    y.cpu()
"""


def test_a_sanitizer_error_fails_each_test_that_launches_it(project):
    project.ops(LAUNCHES)
    project.write("pyproject.toml", '[tool.opharness]\nload = ["k", "ops.py"]')
    project.write("suites/clash.toml", UNTRACED)
    project.write("k/kernels.asc", KERNELS)
    project.write("k/CMakeLists.txt", BUILD)
    project.write("conftest.py", "import os, torch, torch_npu; os.environ['SET_BY_TESTS'] = '1'")
    project.write("test_kernels.py", ON_THE_SIMULATOR)

    done = watch(project, "--opharness-device=sim", "-v")

    done.assert_outcomes(passed=1, failed=2, skipped=1)
    assert (done.stdout.str() + done.stderr.str()).count("building k for") == 1
    done.stdout.fnmatch_lines(
        [
            "FAILED test_kernels.py::test_two_blocks - demo::clash at kernels.asc:3: *",
            "FAILED test_kernels.py::test_the_same_again - demo::clash at kernels.asc:3: *",
            "SKIPPED*not simulated: Mmad, at kernels.asc:4",
        ]
    )
