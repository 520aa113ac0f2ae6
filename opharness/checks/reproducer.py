"""Saves a case's inputs, with a script that needs only torch to call the op on them."""

import dataclasses
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import torch

from opharness.checks.repeats import CALLS
from opharness.checks.trial import Trial
from opharness.checks.views import place
from opharness.compare import Expected, compare
from opharness.compare.formats import doubles
from opharness.compare.standards import rule_for
from opharness.errors import UserError
from opharness.results import DeviceInfo
from opharness.suite import Case, Suite, Tolerance, describe

FORMAT = 1
_MOST_BYTES = 1 << 30


def save(
    suite: Suite, case: Case, seed: int, folder: Path, loads: Sequence[str], info: DeviceInfo
) -> Path:
    """Gives the script's path. The op is never called, so this is safe after a crash."""
    calls = [_call(suite, case, seed, info)]
    if case.focus == "order":
        for neighbour in case.neighbours:
            calls += [_call(suite, neighbour, seed, info), calls[0]]
    saved = {
        "format": FORMAT,
        "op": suite.op.name,
        "loads": list(loads),
        "device": "npu" if info.simulated else info.kind,
        "block_dim_argument": suite.block_dim_argument,
        "mutated": [one.name for one in suite.op.parameters if one.mutated],
        "focus": case.focus,
        "calls": calls * (CALLS if case.focus == "repeats" else 1),
    }
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(saved, folder / "inputs.pt")
    script = folder / "reproduce.py"
    source = resources.files("opharness.checks").joinpath("reproduce.py")
    script.write_text(source.read_text(encoding="utf-8"), encoding="utf-8")
    return script


def _call(suite: Suite, case: Case, seed: int, info: DeviceInfo) -> dict[str, Any]:
    """In builtin types and tensors alone, which `torch.load` reads without running any code."""
    trial = Trial.of(suite, case, seed)
    arguments = place(case, trial.inputs, torch.device("cpu"), upload=lambda values, _: values)
    if sum(placed.sent.nbytes for placed in arguments.tensors) > _MOST_BYTES:
        raise UserError("the inputs are over 1 GiB; use the rerun command")
    placements = iter(arguments.tensors)

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        if not isinstance(value, torch.Tensor):
            return value
        placed = next(placements)
        view = placed.geometry and dataclasses.astuple(placed.geometry)
        return {"base": placed.sent, "view": view}

    cores: dict[int | str | None, int] = {"cube": info.cube_cores, "vector": info.vector_cores}
    return {
        "description": describe(suite, case),
        "arguments": {name: plain(value) for name, value in arguments.values.items()},
        "block_dim": cores.get(case.block_dim, case.block_dim),
        "expected": trial.expected
        and [
            one and _answer(one, tolerance)
            for one, tolerance in zip(trial.expected, trial.tolerances, strict=True)
        ],
    }


def _answer(expected: Expected, tolerance: Tolerance) -> dict[str, Any]:
    golden, dtype = expected.golden, expected.dtype
    allowed = torch.zeros(golden.shape, dtype=torch.float64)
    if dtype.is_floating_point and golden.numel():
        # `auto` works out all of its allowance only once it has met a wrong answer.
        compare(torch.zeros(golden.shape).to(dtype), expected, tolerance)
        with np.errstate(all="ignore"):
            rule = rule_for(tolerance, expected, dtype, False)
            allowed += torch.from_numpy(rule.allowance(doubles(golden), slice(None))).view_as(
                golden
            )
    elif dtype.is_complex:
        allowed += 64 * torch.finfo(dtype).eps * (golden.abs() + golden.abs().mean())
    return {"values": golden, "dtype": dtype, "allowed": allowed}
