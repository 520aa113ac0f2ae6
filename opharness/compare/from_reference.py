"""From a reference and its inputs to what each output should be, dtype included."""

import os
import traceback
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import torch

from opharness.compare.choices.selection import SELECTIONS
from opharness.compare.evidence import Evidence
from opharness.compare.expected import Expected
from opharness.compare.formats import inexact, name_of
from opharness.compare.reference_runs import Outputs, Reference
from opharness.compare.rounding.arithmetic import Arithmetic, coarsest
from opharness.compare.self_reference import never_calling
from opharness.compare.torch_modes import Kernels
from opharness.errors import UserError
from opharness.ops.schema import OpInfo
from opharness.ops.user_modules import is_users

WIDE = (torch.float64, torch.complex128)
OUR_CODE = (str(Path(__file__).parents[1]), str(Path(torch.__file__).parent))


@dataclass(frozen=True)
class _Plan:
    """What a run on the inputs' own dtypes showed. It holds at any shape."""

    dtypes: tuple[torch.dtype | None, ...]  # empty if torch cannot run the reference so
    reads_bits: bool  # the outputs' shapes depend on the inputs' dtypes


_plans: dict[Hashable, _Plan] = {}
MOST_PLANS = 1024


def expect(
    reference: Callable[..., Any], inputs: dict[str, Any], op: OpInfo, atomic: bool = False
) -> list[Expected | None]:
    """One for each result, then for each mutated tensor. `inputs` must stay as they are.

    `atomic` says that the op may add up its sums in the dtype of its outputs.
    """
    mutated = [p.name for p in op.parameters if p.mutated and inputs.get(p.name) is not None]
    returns_mutated = 0 < len(op.returns) == op.schema.rpartition("->")[2].count("!")
    bound = Reference(reference, inputs, mutated, not op.returns, returns_mutated)
    return expect_from(bound, op.name, op.returns, atomic)


def expect_from(
    reference: Reference, op: str, result_names: tuple[str, ...] = (), atomic: bool = False
) -> list[Expected | None]:
    _check_room(reference)
    calls = Kernels()
    with never_calling(op, reference):
        golden = _most_precise(reference, op, calls)
    plan = _plan(reference, golden)
    if plan.reads_bits:
        golden = reference.attempt(None) or golden
    given = tuple(dict.fromkeys(tensor.dtype for tensor in reference.floats))
    working = torch.float64 if given and all(d in WIDE for d in given) else torch.float32

    arguments = [
        (f"argument {name}" + (f"[{place}]" if isinstance(value, tuple | list) else ""), tensor)
        for name in reference.mutated
        for value in [reference.inputs[name]]
        for place, tensor in enumerate(value if isinstance(value, tuple | list) else [value])
        if tensor is not None
    ]
    results = len(golden) - len(arguments)
    names = result_names if len(result_names) == results else ("",) * results
    aliased = reference.returns_mutated and results == len(arguments)

    def one(index: int, value: torch.Tensor) -> Expected:
        others: tuple[torch.dtype, ...] = ()
        if index >= results:
            name, dtype = arguments[index - results][0], arguments[index - results][1].dtype
        else:
            name = "" if len(golden) == 1 else f"output {names[index] or index}"
            dtype = (plan.dtypes[index] if plan.dtypes else None) or value.dtype
            if not plan.dtypes and dtype == torch.float64 and given:
                dtype, others = _promoted(given), given
        precision = working if dtype in WIDE else torch.float32
        at = index - results if index >= results else index if aliased else None
        before = None if at is None else arguments[at][1]
        if before is not None and (before.shape, before.dtype) != (value.shape, dtype):
            before = None
        return Expected(value, dtype, name, index, None, others, precision, before)

    each = [None if value is None else one(index, value) for index, value in enumerate(golden)]
    dtypes = {dtype for one in each if one for dtype in (one.dtype, *one.other_dtypes)}
    arithmetic = Arithmetic(
        working if all(dtype in WIDE or not inexact(dtype) for dtype in dtypes) else torch.float32,
        rounds_steps=not all(inexact(dtype) and dtype.itemsize > 2 for dtype in dtypes),
        atomic=coarsest(*dtypes) if atomic else None,
    )
    selects = not calls.names.isdisjoint(SELECTIONS)
    evidence = Evidence(reference, golden, arithmetic, calls.count == 1, selects)
    return [one and replace(one, evidence=evidence) for one in each]


def _check_room(reference: Reference) -> None:
    """Or the kernel would end the process for want of memory, and the op would get the blame."""
    needed = sum(tensor.numel() for tensor in reference.floats) * torch.float64.itemsize
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if 2 * needed > memory:  # the results take about as much again
        raise UserError(
            f"its reference needs about {2 * needed >> 30} GiB in float64, and this machine has "
            f"{memory >> 30} GiB\nGive the case smaller sizes, or run it on a larger machine."
        )


def _most_precise(reference: Reference, op: str, calls: Kernels) -> Outputs:
    try:
        return reference.run(torch.float64, mode=calls)
    except Exception as error:
        # Some of torch has no float64, and a reference may hold float32 constants.
        for precision in (torch.float32, None):
            calls.count = 0
            if outputs := reference.attempt(precision, mode=calls):
                return outputs
        raise UserError(_complaint(reference, op, error)) from None


def _plan(reference: Reference, golden: Outputs) -> _Plan:
    kinds = tuple(None if value is None else value.dtype for value in golden)
    key = (reference.function, kinds, *map(_signature, reference.inputs.values()))
    if key in _plans:
        return _plans[key]
    native = reference.attempt(None)
    if len(native) != len(golden):
        native = []
    pairs = [
        (a, b) for a, b in zip(native, golden, strict=False) if a is not None and b is not None
    ]
    plan = _Plan(
        tuple(None if value is None else value.dtype for value in native),
        any(_rescaled(a, b, reference) for a, b in pairs),
    )
    if len(_plans) >= MOST_PLANS:
        _plans.clear()
    if all(tensor.numel() for tensor in reference.floats):  # empty inputs take short cuts
        _plans[key] = plan
    return plan


def _rescaled(native: torch.Tensor, golden: torch.Tensor, reference: Reference) -> bool:
    """Whether the golden run is longer by just what `view` makes of wider elements."""
    ratios = {8 // tensor.itemsize for tensor in reference.floats} - {1}
    return any(golden.numel() == native.numel() * ratio > 0 for ratio in ratios)


def _signature(value: Any) -> Hashable:
    """All that an output's dtype may depend on."""
    if isinstance(value, torch.Tensor):
        return value.dtype, value.dim() == 0
    if isinstance(value, tuple | list):
        return tuple(map(_signature, value))
    return repr(value)


def _promoted(dtypes: tuple[torch.dtype, ...]) -> torch.dtype:
    promotable = [dtype for dtype in dtypes if inexact(dtype) and dtype.itemsize > 1]
    return reduce(torch.promote_types, promotable) if promotable else dtypes[0]


def _complaint(reference: Reference, op: str, error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(OUR_CODE)]
    theirs = [frame for frame in theirs if is_users(frame.filename)] or theirs
    where = f" at {theirs[-1].filename}:{theirs[-1].lineno}" if theirs else ""
    arguments = ", ".join(
        f"{name}={name_of(value.dtype)}{list(value.shape)}"
        for name, value in reference.inputs.items()
        if isinstance(value, torch.Tensor)
    )
    reason = str(error).strip().partition("\n")[0]
    return (
        f"the reference of {op} raised {type(error).__name__}{where}: {reason}\n"
        f"It was given CPU tensors for {arguments or 'no argument'}. "
        "Mend the reference, or limit the suite to cases that it takes."
    )
