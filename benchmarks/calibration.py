"""Holds the modelled clock against the kernel times that cann-bench measured on an Ascend 910B2.

Run it from the repository's root: python -m benchmarks.calibration PATH/TO/cann-bench
"""

import argparse
import csv
import json
import math
import os
import re
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opharness.wording import aligned
from tests.simulator.kernels import Kernels

SOURCES = Path(__file__).with_name("calibration_kernels")
VECTOR_CORES, CUBE_CORES = 48, 24
TOLERANCES = {"float32": 1e-4, "float16": 2e-3, "bfloat16": 1e-2}  # in the kernels' order
MOST_ROWS = 64

# An add of 8192 × 8192 halves on Atlas A2, from asc-devkit's example add_high_performance.
# Here the card's kernel is known. The key is the blockDim, the tile and the number of buffers.
GUIDE_US = {
    (1, 4096, 1): 6909.6,
    (48, 4096, 1): 306.58,
    (48, 16384, 1): 268.5,
    (48, 16384, 2): 264.02,
}


@dataclass(frozen=True)
class Case:
    number: str
    shapes: list
    dtypes: list[str]
    attrs: dict
    card_us: float


@dataclass(frozen=True)
class Op:
    kernel: str
    reference: Callable
    tile: int = 8192  # the most elements of each operand that the unified buffer holds
    fitted: bool = False
    memory_bound: bool = False
    suits: Callable[[Case], bool] = lambda case: True
    by_rows: bool = False
    halves: bool = False  # its operands are the two halves of one tensor


@dataclass(frozen=True)
class Timed:
    task: str
    megabytes: float
    error: float  # above 0, the model is slower than the card


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def adam_w(w, g, m, v):
    m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
    return 0.999 * w - 0.1 * m / (np.sqrt(100 * v) + 1e-6), m, v


def same_shapes(case):
    return all(shape == case.shapes[0] for shape in case.shapes)


def along_rows(case):
    return case.attrs["dim"] in (-1, len(case.shapes[0]) - 1)


def scaled_on_the_cube(case):
    per_token = case.shapes[4:5] not in ([], [None])
    return len(case.shapes[0]) == 2 and case.attrs["output_dtype"] == "float16" and not per_token


TASKS = {
    "level1/sigmoid": Op("sigmoid", sigmoid, fitted=True, memory_bound=True),
    "level2/maximum": Op(
        "maximum", np.maximum, 7680, fitted=True, memory_bound=True, suits=same_shapes
    ),
    "level1/exp": Op("scaled_exp", lambda x: np.exp(x / 2), memory_bound=True),
    "level1/swi_glu": Op(
        "swi_glu", lambda a, b: a * sigmoid(a) * b, 7680, memory_bound=True, halves=True
    ),
    "level2/apply_adam_w": Op("adam_w", adam_w, 3328, memory_bound=True),
    "level1/gelu": Op(
        "gelu", lambda x: x / 2 * (1 + np.tanh(0.7978846 * (x + 0.044715 * x * x * x)))
    ),
    "level1/mish": Op("mish", lambda x: x * np.tanh(np.log1p(np.exp(x)))),
    "level2/softmax": Op(
        "softmax",
        lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True),
        suits=along_rows,
        by_rows=True,
    ),
    "level2/rms_norm": Op(
        "rms_norm",
        lambda x, weight: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight,
        by_rows=True,
    ),
    "level3/quant_matmul": Op("quant_matmul", np.matmul, suits=scaled_on_the_cube),
}


def measured_cases(checkout: Path, task: str) -> Iterator[Case]:
    """The cases that the card ran as one kernel, and whose published time is not the cap."""
    level, name = task.split("/")
    times = json.loads((checkout / "tasks/metadata/910b2.json").read_bytes())[level][name]
    with (checkout / "tasks" / task / "cases.csv").open(encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            time = times[row["case_id"]]
            capped = time["baseline_perf_us"] > 0.995 * max(10 * time["t_hw_us"], 10)
            if not capped and re.search(r"baseline_kernels: \w+×1$", row["note"]):
                fields = (json.loads(row[key]) for key in ("input_shape", "dtype", "attrs"))
                yield Case(row["case_id"], *fields, time["baseline_perf_us"])


def narrowed(x, dtype):
    return (x.view(np.uint32) >> 16).astype(np.uint16) if dtype == "bfloat16" else x.astype(dtype)


def widened(x):
    return (x.astype(np.uint32) << 16).view(np.float32) if x.dtype == np.uint16 else np.float32(x)


def random(shape, dtype, low, seed):
    pool = np.random.default_rng(seed).uniform(low, 3, 100_003).astype(np.float32)
    return np.resize(narrowed(pool, dtype), shape)


def even_part(size, most, unit, sharers):
    """The largest part of `size`, up to `most`, that gives each sharer as many parts."""
    parts = math.ceil(size / most / sharers) * sharers
    return math.ceil(size / parts / unit) * unit


def launch(kernels, name, block_dim, arrays, tiling):
    run = kernels.launch(name, block_dim, *arrays, np.array(tiling, np.int32).tobytes())
    assert run.error == 0 and not run.findings, run.findings
    return run


def run_vector(kernels, op, case):
    """Gives the modelled time, and the bytes of the op's tensors."""
    shape, dtype = case.shapes[0], case.dtypes[0]
    # AdamW's fourth input is a mean of squares.
    inputs = [random(each, dtype, 0.1 if i == 3 else -3, i) for i, each in enumerate(case.shapes)]
    operands = [widened(x) for x in inputs]
    size = math.prod(shape)
    width = pitch = shape[-1] if op.by_rows else size
    if op.halves:
        operands = np.split(operands[0], 2, case.attrs["dim"])
        pitch = math.prod(shape[case.attrs["dim"] :])
        width = pitch // 2
    expected = op.reference(*operands)
    expected = expected if isinstance(expected, tuple) else (expected,)

    rows = size // pitch
    if op.by_rows or width <= op.tile:
        fitting = min(max(op.tile // (math.ceil(width / 16) * 16), 1), MOST_ROWS)
        tile = even_part(rows, fitting, 1, VECTOR_CORES), width
    else:
        tile = 1, even_part(width, op.tile, 256, VECTOR_CORES if rows == 1 else 1)
    arrays = inputs + [np.zeros(y.shape, inputs[0].dtype) for y in expected]
    tiling = list(TOLERANCES).index(dtype), rows, width, pitch, *tile
    run = launch(kernels, op.kernel, VECTOR_CORES, arrays, tiling)
    for actual, wanted in zip(run.arrays[len(inputs) :], expected, strict=True):
        assert np.allclose(widened(actual), wanted, TOLERANCES[dtype], 2e-6), case
    return run.time_us, sum(array.nbytes for array in arrays)


def run_matmul(kernels, op, case):
    (m, k), (_, n) = case.shapes[:2]
    a, b = (random(shape, "int8", -3, i) for i, shape in enumerate(case.shapes[:2]))
    bias, scale = random(n, "int32", -3, 2), np.float32(1 / 64)
    arrays = [a, b, bias, np.full(n, scale.view(np.uint32), np.uint64), np.zeros((m, n), "float16")]
    base = min(m, 128), 256
    tiling = [CUBE_CORES, m, n, k, k, *base, k, math.ceil(base[0] / 16) * 16, 256, 128]
    tiling += [0, 0, 0, 0, 1] + [0] * 34  # the one is isBias
    run = launch(kernels, op.kernel, CUBE_CORES, arrays, tiling)
    expected = (op.reference(widened(a), widened(b)) + bias) * scale
    assert np.allclose(run.arrays[-1], expected, TOLERANCES["float16"]), case
    return run.time_us, sum(array.nbytes for array in arrays)


def build(name: str, folder: Path, *flags: str) -> Kernels:
    folder.mkdir()
    return Kernels((SOURCES / f"{name}.cpp").read_text(), folder, flags)


def compared(card_us: float, model_us: float) -> str:
    return f"card {card_us:>7.2f} µs  model {model_us:>7.2f} µs {model_us / card_us - 1:>+5.0%}"


def time_the_guides_add(vector: Kernels) -> None:
    x = random(8192 * 8192, "float16", -3, 0)
    for (block_dim, tile, buffers), card_us in GUIDE_US.items():
        run = vector.launch("plain_add", block_dim, x, x, np.zeros_like(x), x.size, tile, buffers)
        assert not run.findings and np.array_equal(run.arrays[2], x + x)
        print(
            f"add on {block_dim:>2} cores, {buffers} × {tile:>5} halves ",
            compared(card_us, run.time_us),
        )


def time_cases(checkout: Path, tasks: list[str], vector: Kernels, cube: Kernels) -> Iterator[Timed]:
    for task in tasks:
        op = TASKS[task]
        for case in filter(op.suits, measured_cases(checkout, task)):
            if op.reference is np.matmul:
                model_us, size = run_matmul(cube, op, case)
            elif case.dtypes[0] in TOLERANCES:
                model_us, size = run_vector(vector, op, case)
            else:
                continue
            print(
                f"{task:<20}{case.number:>3} {case.dtypes[0]:<9}{size / 1e6:>7.1f} MB ",
                compared(case.card_us, model_us),
                flush=True,
            )
            yield Timed(task, size / 1e6, model_us / case.card_us - 1)


def has_tight_target(one: Timed) -> bool:
    return TASKS[one.task].memory_bound and 4 <= one.megabytes <= 300


def summary(name: str, cases: list[Timed]) -> list[str]:
    errors = [one.error for one in cases]
    met = sum(abs(one.error) <= (0.15 if has_tight_target(one) else 0.3) for one in cases)
    median, worst = statistics.median(map(abs, errors)), max(errors, key=abs)
    return [name, f"{median:.0%}", f"{worst:+.0%}", f"{met} of {len(cases)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of github.com/hicann/cann-bench")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    options = parser.parse_args()
    os.environ |= {"OPHARNESS_SIM_CHIP": "Ascend910B2", "OPHARNESS_SIM_CLOCK": "model"}
    with tempfile.TemporaryDirectory() as folder:
        vector = build("vector", Path(folder, "vector"))
        cube = build("matmul", Path(folder, "cube"), "-DASCENDC_CUBE_ONLY")
        time_the_guides_add(vector)
        timed = list(time_cases(options.checkout, options.tasks, vector, cube))

    held_out = [one for one in timed if not TASKS[one.task].fitted]
    groups = {task: [one for one in timed if one.task == task] for task in TASKS} | {
        "fitted": [one for one in timed if TASKS[one.task].fitted],
        "held out, target 15%": [one for one in held_out if has_tight_target(one)],
        "held out, target 30%": [one for one in held_out if not has_tight_target(one)],
    }
    rows = [summary(name, cases) for name, cases in groups.items() if cases]
    print("", *aligned([["", "median", "worst", "within target"], *rows], (1, 2, 3)), sep="\n")


if __name__ == "__main__":
    main()
