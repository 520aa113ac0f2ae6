"""What a failure says of its launch, and launches that go wrong on their way through the queue."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opharness import simulator
from opharness.machine import torch_install

SOURCE = Path(__file__).with_name("queued.asc")


def line_of(text):
    return next(n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)


@pytest.fixture(scope="module")
def run(bench, root):
    abi = int(torch_install.uses_cxx11_abi(torch_install.find_package("torch")))
    library = torch_install.find_package("torch_npu").folder / "lib/libtorch_npu.so"
    options = [f"-D_GLIBCXX_USE_CXX11_ABI={abi}", "--launch-headers", ".", "-shared"]
    subprocess.run(
        [simulator.toolkit() / "bin/bisheng", *options, SOURCE.name, library, "-o", "queued.so"],
        cwd=root,
        env=os.environ | {"OPHARNESS_PYTHON": sys.executable},
        check=True,
    )
    return lambda op: bench.run(bench.suite(op))


@pytest.mark.parametrize(
    "op", ["holds_its_tiling", "waits_for_its_launch", "frees_its_tiling_late"]
)
def test_an_argument_that_lives_long_enough_is_no_fault(run, op):
    result = run(op)
    assert (result.outcome, result.findings) == ("passed", ())


@pytest.mark.parametrize(
    ("op", "kind", "line", "words"),
    [
        ("leaves_its_tiling", "dead-argument", "void scale(", "`tiling` is passed as the address"),
        ("frees_its_tiling_early", "dead-argument", "void scale_by(", "`tiling` is freed before"),
        ("segfaults", "segfault", "// segfaults", "segfaults at address 0x8"),
        ("overflows_its_stack", "segfault", "// overflows", "stack overflows"),
    ],
)
def test_a_fault_gives_its_line(run, op, kind, line, words):
    error = run(op).errors[0]
    assert error.cause == kind and words in error.message
    assert f"queued.asc:{line_of(line)}:" in error.message


def test_a_wrong_answer_shows_its_launches(run):
    assert dict(run("scales_wrongly").errors[0].details)["launch"].splitlines() == [
        "ignore<<<3>>>(tiling=words[64, 0x3f000000], unused=null)",
        "scale<<<1>>>(x=<256 bytes>, y=<256 bytes>, tiling={count=64, factor=2})",
        "scale_by<<<1>>>(x=<256 bytes>, y=<256 bytes>, tiling={count=64, factor=0.5})",
    ]


def test_what_a_queued_launch_throws_leads_the_message(run):
    message = run("throws_in_the_queue").errors[0].message
    assert message == "failed on the device: the queued launch of negate failed: N must be odd"


def test_a_kernel_that_is_not_simulated_leaves_the_process_usable(run, bench):
    process = bench.project.supervisor.ready("guarded")
    result = run("lacks_in_a_kernel")
    reason = f"not simulated: Hccl, at queued.asc:{line_of('// lacks')}"
    assert (result.outcome, result.reason) == ("not_simulated", reason)
    assert run("holds_its_tiling").outcome == "passed"
    assert bench.project.supervisor.ready("guarded") is process


def test_a_lack_that_stops_the_task_queue_costs_no_other_op(run):
    assert run("lacks_in_the_queue").reason == "not simulated: aclmdlUnload, in queued.so"
    assert run("holds_its_tiling").outcome == "passed"


PROGRAM = """#include "acl/acl.h"
#include "kernel_operator.h"
__global__ __vector__ void count(int rows) {
  const int64_t first = AscendC::GetBlockIdx() + rows * 6;
  AscendC::printf("%d", first);
}
int main() {
  aclrtSetDevice(0);
  count<<<1, 0, nullptr>>>(7);
  return aclrtSynchronizeDevice();
}
"""


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdb_stops_at_a_kernels_line(tmp_path):
    (tmp_path / "count.asc").write_text(PROGRAM)
    sim = [Path(sys.executable).with_name("opharness"), "sim"]
    debug = os.environ | {"OPHARNESS_SIM_DEBUG": "1"}
    subprocess.run([*sim, "--", "bisheng", "count.asc"], cwd=tmp_path, env=debug, check=True)
    shown = subprocess.check_output(
        [*sim, "--gdb", "count.asc:5", "--", "./a.out"],
        cwd=tmp_path,
        input="print first\n",
        text=True,
        timeout=300,
    )
    assert 'AscendC::printf("%d", first);' in shown and "$1 = 42" in shown
