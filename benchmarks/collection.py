"""Collecting many ops and cases, beside pytest collecting as many parametrized tests."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from opharness.ops.schema import OpInfo, Parameter
from opharness.suite.reading.binding import bind, read_suite
from opharness.suite.reading.settings import load_settings
from opharness.suite.sweep.all_cases import all_cases

SHAPES = (("*S", "*S"), ("M K", "K N"), ("*B H", "H"))
OPS = """
import torch

library = torch.library.Library("many", "FRAGMENT")
for number in range({count}):
    library.define(f"op{{number}}(Tensor x, Tensor y) -> Tensor")
"""
SUITE = """
op = "many::op{number}"
reference = "operator:add"

[args]
x = "{x}"
y = "{y}"

[sweep]
dtype = ["float16", "bfloat16", "float32", "int32"]
block_dim = [1, 2, 8, "cube", "vector"]
max_elements = {most}
"""
PEER = """
import pytest

@pytest.mark.parametrize("case", range({count}))
def test_op(case):
    pass
"""


def write_project(root: Path, ops: int) -> None:
    (root / "suites").mkdir(parents=True)
    (root / "pyproject.toml").write_text('[tool.opharness]\nload = "ops.py"\n')
    (root / "ops.py").write_text(OPS.format(count=ops))
    for number in range(ops):
        x, y = SHAPES[number % len(SHAPES)]
        # A limit of its own keeps each suite from reusing the sizes chosen for another.
        text = SUITE.format(number=number, x=x, y=y, most=2**22 + number)
        (root / "suites" / f"op{number}.toml").write_text(text)


def generate(root: Path) -> tuple[int, float]:
    """The harness's own part, with no pytest and no device."""
    parameters = tuple(Parameter(name, "tensor", "Tensor") for name in "xy")
    start, count, settings = time.perf_counter(), 0, load_settings(root)
    for path in settings.suites.iterdir():
        file = read_suite(path, root, settings)
        count += len(all_cases(bind(file, OpInfo(file.op, "", parameters, ("",)))))
    return count, time.perf_counter() - start


def collect(root: Path, *options: str) -> tuple[int, float]:
    command = [sys.executable, "-m", "pytest", "--co", "-q", "-p", "no:cacheprovider", *options]
    environment = os.environ | {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    start = time.perf_counter()
    run = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    found = re.search(r"(\d+) tests collected", run.stdout)
    if run.returncode or not found:
        sys.exit(run.stdout[-2000:] + run.stderr)
    return int(found[1]), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=200)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ours, peer = Path(scratch, "ours"), Path(scratch, "peer")
        write_project(ours, args.ops)
        rows = {"reading suites and choosing cases": generate(ours)}
        count, _ = rows["pytest --opharness --co"] = collect(
            ours, "--opharness", f"--opharness-device={args.device}"
        )
        peer.mkdir()
        for number in range(args.ops):
            (peer / f"test_op{number}.py").write_text(PEER.format(count=count // args.ops))
        rows["pytest --co, parametrized"] = collect(peer)
    print(f"{f'{args.ops} ops':<36}{'cases':>9}{'seconds':>9}{'µs a case':>11}")
    for name, (cases, seconds) in rows.items():
        print(f"{name:<36}{cases:>9,}{seconds:>9.1f}{seconds / cases * 1e6:>11.0f}")


if __name__ == "__main__":
    main()
