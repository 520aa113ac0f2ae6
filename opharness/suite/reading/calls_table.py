"""Checks the [[call]] entries: calls that are written out whole."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from opharness.errors import UserError, at
from opharness.ops.schema import OpInfo, Parameter
from opharness.spelling import suggest
from opharness.suite import case_ids, dtypes
from opharness.suite.case import Case, TensorList, TensorSpec
from opharness.suite.limits import MAX_TENSOR_BYTES
from opharness.suite.reading import args_table
from opharness.suite.reading.document import CallTable, CallTensorTable
from opharness.suite.reading.toml import validate


def given_calls(
    tables: Sequence[CallTable], op: OpInfo, block_dim_argument: str | None, folder: Path
) -> tuple[Case, ...]:
    """Each call, and then the benchmarks. `folder` is where the paths of files start."""
    calls: dict[str, Case] = {}
    for number, table in enumerate(tables, start=1):
        with at(f"[[call]] number {number}"):
            call = given_call(table, op, block_dim_argument, folder)
            if calls.setdefault(call.id, call) is not call:
                raise UserError(f"an earlier call has the id {call.id}. Give each its own `id`.")
    return (*calls.values(), *_benchmarks(list(zip(tables, calls.values(), strict=True))))


def given_call(
    table: CallTable, op: OpInfo, block_dim_argument: str | None, folder: Path, identity: str = ""
) -> Case:
    """Unless the table has an id, that ends in a digest of `identity`, or else of the arguments."""
    names = [one.name for one in op.parameters]
    for name in table.args.keys() - set(names):
        raise UserError(f"args.{name}: {op.schema} has no such argument. {suggest(name, names)}")
    arguments = {}
    for parameter in op.parameters:
        with at(f"args.{parameter.name}"):
            arguments[parameter.name] = _argument(parameter, table.args.get(parameter.name), folder)
    blocks = arguments.pop(block_dim_argument or "", None)
    if block_dim_argument not in table.args:
        blocks = None  # the op's own choice
    call = Case("", "correctness", "", (), tuple(arguments.items()), blocks, given=True)
    types = [one.dtype for one in call.tensors]
    dtype = next(filter(dtypes.is_float, types), next(iter(types), "float32"))
    name = table.id or _call_id(dtype, call.tensors, identity or repr(table.args))
    return replace(call, id=name, dtype=dtype, caller=table.caller)


def _call_id(dtype: str, tensors: Sequence[TensorSpec], identity: str) -> str:
    first = case_ids.sizes_label([("", tensors[0].shape)]) if tensors else "call"
    return f"{dtype}-{case_ids.safe(first)}-{case_ids.digest(identity, 6)}"


def call_bytes(call: Case) -> int:
    return sum(math.prod(one.shape) * dtypes.ITEM_BYTES[one.dtype] for one in call.tensors)


def _benchmarks(calls: list[tuple[CallTable, Case]]) -> list[Case]:
    """A call that is not timed is counted with the benchmark that is nearest to it in size."""
    timed = [(table, call) for table, call in calls if table.benchmark]
    benchmarks = [call for _, call in timed]
    similar: Counter[str] = Counter()
    for table, call in calls if timed else ():
        nearest = call if table.benchmark else nearest_in_size(call_bytes(call), benchmarks)
        similar[nearest.id] += table.similar + (0 if table.benchmark else table.count or 0)
    return [
        replace(
            call,
            # An edit to what is timed starts a new series.
            id=f"bench-{call.id}-{case_ids.digest(repr(sorted(table.args.items())))}",
            kind="benchmark",
            calls=table.count,
            similar_calls=None if table.count is None else similar[call.id],
        )
        for table, call in timed
    ]


def nearest_in_size(nbytes: int, calls: Sequence[Case]) -> Case:
    return min(calls, key=lambda one: abs(math.log1p(call_bytes(one)) - math.log1p(nbytes)))


def _argument(parameter: Parameter, given: Any, folder: Path) -> Any:
    if given is None:
        if not (parameter.has_default or parameter.optional):
            raise UserError("it is missing, and the op's schema gives it no default.")
        return args_table.default_choice(parameter).value
    if parameter.kind == "tensor":
        return _tensor(given, folder)
    if parameter.kind == "tensor_list":
        if not isinstance(given, list):
            raise UserError(f"it is {parameter.type}, so give a list of tensors.")
        return TensorList(tuple(_tensor(one, folder) for one in given))
    (choice,) = args_table.scalar_choices(parameter, [given])
    if args_table.expressions(choice.value):
        raise UserError("a call has no named sizes, so give a number.")
    return choice.value


def _tensor(given: Any, folder: Path) -> TensorSpec:
    if not isinstance(given, dict):
        raise UserError('give a table such as { shape = [8, 64], dtype = "float16" }.')
    table = validate(CallTensorTable, given)
    count, strides = math.prod(table.shape), table.strides
    if strides is None and table.offset:
        strides = [math.prod(table.shape[dim + 1 :]) for dim in range(len(table.shape))]
    if strides is not None and len(strides) != len(table.shape):
        raise UserError(f"strides needs {len(table.shape)} numbers, as shape has.")
    steps = zip(table.shape, strides or (), strict=False)
    span = table.offset + sum((size - 1) * step for size, step in steps)
    if max(count, span) * dtypes.ITEM_BYTES[table.dtype] > MAX_TENSOR_BYTES:
        raise UserError(f"it is over the limit of {MAX_TENSOR_BYTES >> 30} GiB for one tensor.")
    if sum(one is not None for one in (table.range, table.values, table.file)) > 1:
        raise UserError("give only one of range, values and file.")
    if table.range and not table.range[0] <= table.range[1]:
        raise UserError("range should be [low, high].")
    if table.values is not None:
        _check_values(table.values, count, table.dtype)
    if table.file and not (folder / table.file).is_file():
        raise UserError(f"{table.file} is not beside the suite. Restore it, or give a range.")
    return TensorSpec(
        tuple(table.shape),
        table.dtype,
        bounds=(table.range[0], table.range[1]) if table.range else None,
        unique=table.unique,
        strides=None if strides is None else tuple(strides),
        offset=table.offset,
        stored=folder / table.file if table.file else None,
        values=None if table.values is None else tuple(table.values),
        on_host=table.device == "cpu",
    )


def _check_values(values: Sequence[float], count: int, dtype: str) -> None:
    if len(values) != count:
        raise UserError(f"its shape needs {count:,} values, not {len(values):,}.")
    if not dtypes.is_float(dtype):
        low, high = dtypes.integer_range(dtype)
        for value in (one for one in values if isinstance(one, float) or not low <= one <= high):
            raise UserError(f"{value} is no {dtype}. Correct it, or the dtype.")
