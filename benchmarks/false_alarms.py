"""Runs kernels that are right through the accuracy check, and lists every alarm.

`assert_close` with its default tolerances judges the same outputs against the same float64 results.
"""

import argparse
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

os.environ.setdefault("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")

import numpy as np
import torch
from honest_kernels import ATEN, INDEPENDENT, Kernel
from llm_kernels import FAULTY, SOUND

from opharness.compare import compare_all, expect, flatten
from opharness.inputs.values import draw
from opharness.ops.schema import OpInfo
from opharness.results import Finding
from opharness.suite.case import TensorSpec

DTYPES = ("float16", "bfloat16", "float32")
PATTERNS = ("normal", "tiny", "large", "ties", "nonfinite")
SIZES = ((1, 1, 1), (1, 2, 3), (7, 33, 5), (1, 4099, 1), (65, 257, 33), (4, 16385, 4))  # M, K, N
LLM_SIZES = ((1, 1, 1), (3, 2, 3), (7, 33, 5), (2, 2049, 3), (65, 257, 33))
FAULT_SIZE = (64, 512, 64)


@dataclass(frozen=True)
class Trial:
    label: str
    alarms: tuple[Finding, ...]
    used: float
    peer_alarm: bool


def trials(
    kernels: Mapping[str, Kernel],
    sizes: Iterable[tuple[int, int, int]],
    seeds: Iterable[int],
    dtypes: Iterable[str] = DTYPES,
    patterns: Iterable[str] = PATTERNS,
) -> Iterator[Trial]:
    for name, (m, k, n), dtype, pattern, seed in itertools.product(
        kernels, sizes, dtypes, patterns, seeds
    ):
        kernel, extents = kernels[name], {"B": 2, "D": 64, "M": m, "K": k, "N": n}
        random = np.random.default_rng((seed, k, DTYPES.index(dtype)))
        inputs = {}
        for place, argument in enumerate(kernel.arguments.split()):
            letters, *more = argument.strip("+").split(":")
            own = next((word for word in more if "," not in word), dtype)
            bounds = next((tuple(map(float, w.split(","))) for w in more if "," in w), None)
            spec = TensorSpec(tuple(extents[one] for one in letters), own, bounds=bounds)
            tensor = draw(spec, pattern, random)
            inputs[f"x{place}"] = tensor.abs() if "+" in argument else tensor
        label = f"{name}, {dtype}, {pattern}, M={m} K={k} N={n}, seed {seed}"
        yield judge(label, kernel, inputs)


def judge(label: str, kernel: Kernel, inputs: dict[str, torch.Tensor]) -> Trial:
    reference = kernel.reference or kernel.run
    op = OpInfo(label, "", (), ("",))
    expected = expect(lambda **named: reference(*named.values()), inputs, op, kernel.atomic)
    actuals = flatten(kernel.run(*inputs.values()))
    comparison = compare_all(actuals, expected, [None] * len(actuals))
    try:
        nearest = [one.golden.to(one.dtype) for one in expected]
        torch.testing.assert_close(actuals, nearest, equal_nan=True)
        peer_alarm = False
    except AssertionError:
        peer_alarm = True
    return Trial(label, tuple(comparison.errors), comparison.allowance_used or 0, peer_alarm)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="how many sets of inputs")
    parser.add_argument("--only", default="", help="a regular expression for 'family: kernel'")
    options = parser.parse_args()
    torch.set_num_threads(1)
    np.seterr(all="ignore")

    def chosen(title: str, family: Mapping[str, Kernel]) -> dict[str, Kernel]:
        return {n: one for n, one in family.items() if re.search(options.only, f"{title}: {n}")}

    print(f"{'':12} {'kernels':>8} {'cases':>7} {'opharness':>10} {'assert_close':>13}  most used")
    alarms, seeds = [], range(options.seeds)
    families = (
        ("ATen", ATEN, SIZES),
        ("independent", INDEPENDENT, SIZES),
        ("LLM", SOUND, LLM_SIZES),
    )
    for title, family, sizes in families:
        kernels = chosen(title, family)
        done = list(trials(kernels, sizes, seeds))
        ours = [trial for trial in done if trial.alarms]
        theirs = sum(trial.peer_alarm for trial in done)
        used = max((trial.used for trial in done if not trial.alarms), default=0)
        print(f"{title:12} {len(kernels):8} {len(done):7} {len(ours):10} {theirs:13}  {used:9.2f}")
        alarms += ours
    for trial in alarms:
        finding = trial.alarms[0]
        details = "; ".join(text for label, text in finding.details if label != "hint")
        print(f"{trial.label}: {finding.message}; {details}")

    faults = list(trials(chosen("faulty", FAULTY), [FAULT_SIZE], seeds, DTYPES[:2], ["normal"]))
    print(f"faults found: {sum(bool(trial.alarms) for trial in faults)} of {len(faults)}")
    for trial in faults:
        if not trial.alarms:
            print(f"missed {trial.label}, which used {trial.used:.2f}")


if __name__ == "__main__":
    main()
