"""What the harness itself costs, beside parametrized pytest doing the same work."""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import opharness
from opharness.check_table import Check
from opharness.simulator import SimSettings, environment

OPS = """
import ctypes, torch
library = torch.library.Library("bench", "FRAGMENT")
library.define("add(Tensor x, Tensor y) -> Tensor")
library.impl("add", lambda x, y: x + y, "CompositeExplicitAutograd")
library.define("crash(Tensor x) -> Tensor")
library.impl("crash", lambda x: ctypes.string_at(8), "CompositeExplicitAutograd")
library.define("scale(Tensor x, int block_dim=1) -> Tensor")
library.impl("scale", lambda x, block_dim=1: x * 2, "CompositeExplicitAutograd")

def slow_scale(x):
    work = torch.ones(640, 640, dtype=x.dtype)
    for _ in range(24):
        work @ work
    return x * 2
"""

# Both sides are timed from their first item to their last, so start-up stays out.
STOPWATCH = """
import json, os, pathlib, time, pytest
done, megabytes = 0, []

def resident(pid):
    pages = int(pathlib.Path(f"/proc/{pid}/statm").read_text().split()[1])
    children = pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6 + sum(map(resident, children))

def pytest_runtest_logfinish():
    global done
    done += 1
    if done % 1000 == 0:
        megabytes.append(resident(os.getpid()))

@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session):
    started = time.perf_counter()
    result = yield
    seconds = time.perf_counter() - started
    watch = {"seconds": seconds, "items": len(session.items), "megabytes": megabytes}
    pathlib.Path("watch.json").write_text(json.dumps(watch))
    return result
"""

SMALL_PEER = """
import pytest, torch, ops
@pytest.mark.parametrize("n", range(1, 1001))
def test_add(n):
    x, y = torch.randn(n).half(), torch.randn(n).half()
    actual = torch.ops.bench.add(x.to(DEVICE), y.to(DEVICE)).cpu()
    torch.testing.assert_close(actual, (x.double() + y.double()).half())
"""

SWEEP_PEER = """
import pytest, torch, ops
@pytest.mark.parametrize("block_dim", range(1, 9))
@pytest.mark.parametrize("n", [1000, 2000, 3000, 4000])
def test_scale(n, block_dim):
    x = torch.randn(n)
    actual = torch.ops.bench.scale(x.to(DEVICE), block_dim).cpu()
    torch.testing.assert_close(actual, ops.slow_scale(x.double()).float())
"""

ADD = 'op = "bench::add"\nreference = "aten::add"\n[args]\nx = "N"\ny = "N"\n'
SMALL = f'{ADD}[sweep]\ndtype = ["float16"]\nN = {list(range(1, 1001))}\n'
SWEEP = (
    'op = "bench::scale"\nreference = "ops:slow_scale"\n[args]\nx = "N"\n[sweep]\n'
    f'dtype = ["float32"]\nN = [1000, 2000, 3000, 4000]\nblock_dim = {list(range(1, 9))}\n'
)
CRASH = 'op = "bench::crash"\n[args]\nx = "N"\n[sweep]\ndtype = ["float32"]\nN = { max = 64 }\n'
SIX_DTYPES = '["float16", "bfloat16", "float32", "int16", "int32", "int64"]'
OTHER_CHECKS = [Check.MEMORY, *(one for one in Check if one.spec.module and one != Check.ACCURACY)]
ACCURACY_ALONE = "[checks]\n" + "".join(f"{name} = false\n" for name in OTHER_CHECKS)


class Folder:
    def __init__(self, path: Path, device: str) -> None:
        self.path = path
        self.device = device
        self.place = "npu" if device == "sim" else device
        # Not `opharness sim`, whose own start would count against the peer.
        self._for_peer = environment(SimSettings()) if device == "sim" else {}
        self._for_peer["TORCH_DEVICE_BACKEND_AUTOLOAD"] = str(int(self.place == "npu"))
        (path / "suites").mkdir()
        (path / "ops.py").write_text(OPS)
        (path / "conftest.py").write_text(STOPWATCH)
        (path / "pyproject.toml").write_text('[tool.opharness]\nload = ["ops.py"]\n')

    def run(self, *command: str, as_peer: bool = False) -> float:
        variables = os.environ | (self._for_peer if as_peer else {})
        started = time.perf_counter()
        done = subprocess.run(command, cwd=self.path, env=variables, capture_output=True)
        if done.returncode not in (0, 1, 5):
            sys.exit(done.stdout.decode() + done.stderr.decode())
        return time.perf_counter() - started

    def peer(self, test: str) -> float:
        (self.path / "test_peer.py").write_text(f"DEVICE = {self.place!r}\n{test}")
        pytest = (sys.executable, "-m", "pytest", "-q", "test_peer.py")
        self.run(*pytest, as_peer=True)
        return self._each_item()

    def ours(self, suite: str, *arguments: str) -> float:
        (self.path / "suites/suite.toml").write_text(suite)
        options = (f"--opharness-device={self.device}", "--opharness-only=correctness")
        pytest = (sys.executable, "-m", "pytest", "-q", "--opharness", "suites/suite.toml")
        self.run(*pytest, *options, *arguments)
        return self._each_item()

    def recorded(self) -> list[dict[str, float]]:
        lines = (self.path / "reports/latest/results.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def growth(self) -> float:
        """KB a case, over pytest and all its processes, from the 1,000th case on."""
        megabytes = json.loads((self.path / "watch.json").read_text())["megabytes"]
        return float(megabytes[-1] - megabytes[0]) / (len(megabytes) - 1)

    def _each_item(self) -> float:
        watch = json.loads((self.path / "watch.json").read_text())
        return float(watch["seconds"] / watch["items"])


def medians(rounds: int, *sides: Callable[[], float]) -> list[float]:
    """The sides take turns, so that a busy spell falls on all of them."""
    times = [[side() for side in sides] for _ in range(rounds)]
    return list(map(statistics.median, zip(*times, strict=True)))


def row(work: str, peer_s: float, ours_s: float) -> None:
    print(f"{work:<36}{peer_s * 1e3:>10.2f}{ours_s * 1e3:>14.2f}{ours_s / peer_s:>8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("sim", "cpu", "cuda", "npu"), default="sim")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    device = options.device
    compileall.compile_dir(Path(opharness.__file__).parent, quiet=1)  # as pip does
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        folder = Folder(Path(name), device)
        print(f"{'on ' + device:<36}{'peer, ms':>10}{'opharness, ms':>14}{'ratio':>8}")
        checked = f'{ADD}[sweep]\ndtype = ["float16", "float32"]\nN = {{ max = 1000 }}\n'
        plain, alone, every = medians(
            options.rounds,
            lambda: folder.peer(SMALL_PEER),
            lambda: folder.ours(SMALL + ACCURACY_ALONE),
            lambda: folder.ours(checked),
        )
        row("one small case, accuracy alone", plain, alone)
        row("the same, every default check", plain, every)
        # The peer's own 32 cases. Each other value pattern would need a reference of its own.
        same = ("-k", "bd and not (tiny or large or ties or nonfinite or N0)")
        sweeps = (
            lambda: folder.peer(SWEEP_PEER),
            lambda: folder.ours(SWEEP + ACCURACY_ALONE, *same),
        )
        row("a case of 8 blockDims, slow reference", *medians(options.rounds, *sweeps))
        assert len(folder.recorded()) == 32

        (folder.path / "suites/suite.toml").write_text(checked)
        tensor = (sys.executable, "-c", f"import torch; torch.ones(8).to({folder.place!r})")
        rerun = (sys.executable, "-m", "pytest", "--opharness", f"--opharness-device={device}")
        starts = (
            lambda: folder.run(*tensor, as_peer=True),
            lambda: folder.run(*rerun, "suites/suite.toml::float16-N1000"),
        )
        row("rerunning one case", *medians(3 * options.rounds, *starts))
        assert len(folder.recorded()) == 1

        folder.ours(CRASH, "--opharness-sweep=smoke")
        crash = statistics.median(result["duration_s"] for result in folder.recorded())
        fresh = (sys.executable, "-c", "import torch, ops")
        interpreter = folder.run(*fresh, as_peer=True)
        row("going on after a crash", interpreter, crash)

        (folder.path / "test_idle.py").write_text("def test_idle(): pass")
        idle = (sys.executable, "-m", "pytest", "-q", "test_idle.py")
        idling = (lambda: folder.run(*idle, "-pno:opharness"), lambda: folder.run(*idle))
        row("pytest without --opharness", *medians(5 * options.rounds, *idling))

        folder.peer(SMALL_PEER.replace("range(1, 1001)", "list(range(1, 1001)) * 6"))
        peer_growth = folder.growth()
        folder.ours(SMALL.replace('["float16"]', SIX_DTYPES))
        print(f"memory growth, KB a case: peer {peer_growth:.1f}, opharness {folder.growth():.1f}")


if __name__ == "__main__":
    main()
