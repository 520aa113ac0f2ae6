"""Saves a case's inputs, with a script and a copy of the comparator that judge the op on them."""

import sys
import zipfile
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from opharness.check_table import Check
from opharness.checks.calling.trial import Trial
from opharness.checks.repeats import CALLS
from opharness.errors import UserError
from opharness.inputs.placement import place
from opharness.repro.failures_folder import COMPARATOR, INPUTS, SCRIPT
from opharness.results import DeviceInfo
from opharness.suite import Case, Suite
from opharness.suite.description import describe

_MOST_BYTES = 1 << 30
_SAVED = (
    torch.Tensor,
    torch.dtype,
    torch.device,
    torch.layout,
    int,
    float,
    complex,
    str,
    type(None),
)
_PACKAGE = Path(__file__).parents[1]
_SCRIPT = _PACKAGE / "repro/script.py"
_JUDGING_CODE = ("*.py", "compare/**/*.py", "ops/*.py", "suite/*.py", "device/*.py")


def save_case(
    suite: Suite, case: Case, seed: int, folder: Path, loads: Sequence[str], info: DeviceInfo
) -> Path:
    """Gives the script's path. The op is never called, so this is safe after a crash."""
    spec, calls = case.check.spec, [_call(suite, case, seed, info)]
    if spec.cases == "neighbours":
        for neighbour in case.neighbours:
            calls += [_call(suite, neighbour, seed, info), calls[0]]
    saved = {
        "op": suite.op.name,
        "signature": suite.op.signature,
        "loads": list(loads),
        "device": "npu" if info.simulated else info.kind,
        "card": ":1" if spec.needs == "second_card" else "",
        "block_dim_argument": suite.block_dim_argument,
        "needs_block_dim": suite.needs_block_dim,
        "mutated": [one.name for one in suite.op.parameters if one.mutated],
        "behind_a_backlog": spec.replay == "behind_a_backlog",
        "reference": suite.reference if suite.runs(Check.ACCURACY) else None,
        "compare": suite.compare,
        "bias": suite.runs(Check.BIAS),
        "nondeterministic": suite.nondeterministic,
        "calls": calls * (CALLS if spec.replay == "often" else 1),
    }
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(saved, folder / INPUTS)
    _pack_comparator(suite, folder / COMPARATOR)
    (folder / SCRIPT).write_bytes(_SCRIPT.read_bytes())
    return folder / SCRIPT


def _call(suite: Suite, case: Case, seed: int, info: DeviceInfo) -> dict[str, Any]:
    """In builtin types and tensors alone, which `torch.load` reads without running any code."""
    trial = Trial.of(suite, case, seed)
    arguments = place(case, trial.inputs, torch.device("cpu"), upload=lambda values, _: values)
    if sum(placed.sent.nbytes for placed in arguments.tensors) > _MOST_BYTES:
        raise UserError("the inputs are over 1 GiB; use the rerun command")
    for name, value in arguments.values.items():
        if not all(
            isinstance(one, _SAVED) for one in tree_leaves(value, lambda one: isinstance(one, dict))
        ):
            raise UserError(f"{name} holds a Python object; use the rerun command")

    on_host = {name for name, one in case.arguments if getattr(one, "on_host", False)}
    placed = iter(
        {"base": one.sent, "view": one.view and astuple(one.view), "host": one.parameter in on_host}
        for one in arguments.tensors
    )
    return {
        "description": describe(suite, case),
        "arguments": tree_map_only(torch.Tensor, lambda _: next(placed), arguments.values),
        "block_dim": info.blocks(case.block_dim),
        "tolerances": [astuple(one) for one in trial.tolerances],
    }


def _pack_comparator(suite: Suite, path: Path) -> None:
    """With the modules of the suite's functions, for a script that is run away from the project."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.write(_SCRIPT, SCRIPT)  # to tell later whether the user has edited it
        for source in (file for pattern in _JUDGING_CODE for file in _PACKAGE.glob(pattern)):
            archive.write(source, source.relative_to(_PACKAGE.parent))
        for name in {spec.rpartition(":")[0] for spec in (suite.reference, suite.compare) if spec}:
            file, copy = getattr(sys.modules.get(name), "__file__", ""), Path(*name.split("."))
            if file and file.endswith(f"{copy}.py") and not file.startswith(sys.prefix):
                for folder in list(copy.parents)[:-1]:
                    archive.writestr(f"{folder}/", "")
                archive.write(file, f"{copy}.py")
