"""Comparing large float16 tensors at a fixed tolerance: opharness beside torch.testing.

Each measurement runs in a forked process, so that its peak memory is its own. Linux only.
"""

import argparse
import contextlib
import multiprocessing
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")

import torch

from opharness import assert_close

TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}
PERIOD = 1 << 20


def one_wrong(actual: torch.Tensor) -> None:
    actual[-5] += 1


# Each alters a copy of the expected values, and says whether they should then pass.
SCENES: dict[str, tuple[Callable[[torch.Tensor], object], bool]] = {
    "equal": (lambda actual: None, True),
    "a third one step off": (lambda actual: actual.view(torch.int16)[::3].bitwise_xor_(1), True),
    "all off by atol / 4": (lambda actual: actual.add_(TOLERANCE["atol"] / 4), True),
    "one wrong": (one_wrong, False),
    "all wrong": (lambda actual: actual.add_(1), False),
}


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(ours: bool, scene: str, elements: int, repeats: int, clock: str) -> tuple[float, float]:
    """The best time in seconds, and the extra memory in MB."""
    check = assert_close if ours else torch.testing.assert_close
    alter, passes = SCENES[scene]
    values = torch.randn(PERIOD, generator=torch.Generator().manual_seed(0)).half()
    expected = values.repeat(elements // PERIOD)
    actual = expected.clone()
    alter(actual)
    with contextlib.suppress(AssertionError):  # loads what either imports on first use
        check(actual[-100:], expected[-100:], **TOLERANCE)

    before, times, now = megabytes("VmRSS"), [], getattr(time, clock)
    for _ in range(repeats):
        start, passed = now(), False
        with contextlib.suppress(AssertionError):
            check(actual, expected, **TOLERANCE)
            passed = True
        times.append(now() - start)
        assert passed == passes, f"the wrong verdict on {scene!r}"
    return min(times), megabytes("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=64, help="of elements, in units of 2^20")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--clock", choices=("perf_counter", "process_time"), default="perf_counter")
    options = parser.parse_args()

    print(f"{'':22} {'torch.testing':>19} {'opharness':>19} {'faster':>8}")
    for scene in SCENES:
        arguments = scene, options.millions * PERIOD, options.repeats, options.clock
        with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
            theirs, ours = (pool.apply(measure, (side, *arguments)) for side in (False, True))
        cells = " ".join(f"{seconds:8.3f} s {extra:5.0f} MB" for seconds, extra in (theirs, ours))
        print(f"{scene:22} {cells} {theirs[0] / ours[0]:7.1f}×", flush=True)


if __name__ == "__main__":
    main()
