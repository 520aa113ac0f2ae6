"""Runs kernels that are right through the accuracy check, and lists every alarm.

`assert_close` with its default tolerances judges the same outputs against the same float64 results.
"""

import argparse
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")

import numpy as np
import torch
from honest_kernels import ATEN, INDEPENDENT, Kernel

from opharness.checks.values import draw
from opharness.compare import compare, expect
from opharness.ops.schema import OpInfo
from opharness.results import Finding
from opharness.suite.case import TensorSpec

DTYPES = ("float16", "bfloat16", "float32")
PATTERNS = ("normal", "tiny", "large", "ties", "nonfinite")
SIZES = ((1, 1, 1), (1, 2, 3), (7, 33, 5), (1, 4099, 1), (65, 257, 33), (4, 16385, 4))  # M, K, N


@dataclass(frozen=True)
class Trial:
    label: str
    alarms: tuple[Finding, ...]
    used: float
    peer_alarm: bool


def trials(
    kernels: Mapping[str, Kernel], sizes: Iterable[tuple[int, int, int]], seeds: Iterable[int]
) -> Iterator[Trial]:
    for name, (m, k, n), dtype, pattern, seed in itertools.product(
        kernels, sizes, DTYPES, PATTERNS, seeds
    ):
        kernel, extents = kernels[name], {"B": 2, "M": m, "K": k, "N": n}
        random = np.random.default_rng((seed, k, DTYPES.index(dtype)))
        inputs = {}
        for place, letters in enumerate(kernel.arguments.split()):
            spec = TensorSpec(tuple(extents[letter] for letter in letters.strip("+")), dtype)
            tensor = draw(spec, pattern, random)
            inputs[f"x{place}"] = tensor.abs() if "+" in letters else tensor
        label = f"{name}, {dtype}, {pattern}, M={m} K={k} N={n}, seed {seed}"
        yield judge(label, kernel, inputs)


def judge(label: str, kernel: Kernel, inputs: dict[str, torch.Tensor]) -> Trial:
    reference = kernel.reference or kernel.run
    op = OpInfo(label, "", (), ("",))
    (expected,) = expect(lambda **named: reference(*named.values()), inputs, op)
    actual = kernel.run(*inputs.values())
    comparison = compare(actual, expected)
    try:
        torch.testing.assert_close(actual, expected.golden.to(actual.dtype), equal_nan=True)
        peer_alarm = False
    except AssertionError:
        peer_alarm = True
    alarms = tuple(finding for finding in comparison.findings if finding.severity == "error")
    return Trial(label, alarms, comparison.allowance_used or 0, peer_alarm)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="how many sets of inputs")
    parser.add_argument("--only", default="", help="kernels whose name holds this")
    options = parser.parse_args()
    torch.set_num_threads(1)
    np.seterr(all="ignore")

    print(f"{'':12} {'kernels':>8} {'cases':>7} {'opharness':>10} {'assert_close':>13}  most used")
    alarms = []
    for title, family in (("ATen", ATEN), ("independent", INDEPENDENT)):
        kernels = {name: kernel for name, kernel in family.items() if options.only in name}
        done = list(trials(kernels, SIZES, range(options.seeds)))
        ours = [trial for trial in done if trial.alarms]
        theirs = sum(trial.peer_alarm for trial in done)
        used = max((trial.used for trial in done if not trial.alarms), default=0)
        print(f"{title:12} {len(kernels):8} {len(done):7} {len(ours):10} {theirs:13}  {used:9.2f}")
        alarms += ours
    for trial in alarms:
        finding = trial.alarms[0]
        details = "; ".join(text for label, text in finding.details if label != "hint")
        print(f"{trial.label}: {finding.message}; {details}")


if __name__ == "__main__":
    main()
