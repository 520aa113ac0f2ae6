"""Puts sizes, a dtype and a value for each argument together as cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from opharness.check_table import Check
from opharness.errors import UserError
from opharness.results import Kind
from opharness.suite import case_ids, dtypes
from opharness.suite.case import Case, DtypeValue, Pattern, TensorList, TensorSpec, Variation
from opharness.suite.expression import Expression, Scope
from opharness.suite.limits import MAX_RANK, MAX_TENSOR_BYTES
from opharness.suite.shapes import Shape, holds
from opharness.suite.space import CASE_DTYPE, BlockDim, Choices, KnownFailure, TensorArgument
from opharness.suite.suite import Suite
from opharness.suite.sweep.size_solver import Point


@dataclass(frozen=True)
class Purpose:
    """What sets a case apart, besides its sizes and arguments."""

    check: Check = Check.ACCURACY
    pattern: Pattern = "normal"
    variation: Variation | None = None
    probe: bool = False
    kind: Kind = "correctness"

    @property
    def label(self) -> str:
        label = "" if self.pattern == "normal" else f"-{self.pattern}"
        if self.check != Check.ACCURACY:
            label += f"-{self.check}"
        return f"{label}-{case_ids.variation_label(self.variation)}" if self.variation else label


class _Impossible(Exception):
    """No arguments fit these sizes."""


class Assembler:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._space = space = suite.space
        self._places = {
            tensor.name: [space.geometry.forms.index(form) for form in tensor.forms]
            for tensor in space.tensors
        }

    def cases(
        self,
        dtype: str,
        point: Point,
        choices: Choices,
        purpose: Purpose,
        block_dims: Sequence[BlockDim],
    ) -> list[Case]:
        """One for each blockDim; none if the suite's conditions rule the call out."""
        space = self._space
        scope: dict[str, Any] = dict(point.sizes)
        try:
            arguments = self._arguments(dtype, point, choices, purpose.variation, scope)
        except (_Impossible, ArithmeticError):
            return []
        if space.filters or space.known_failures:
            scope = {"dtype": dtype} | {name: _comparable(one) for name, one in arguments} | scope
            if not all(holds(one, scope) for one in space.filters):
                return []
        stem, tail = _stem(dtype, point, choices), purpose.label  # either side of the blockDim
        if purpose.kind == "benchmark":
            stem, tail = f"bench-{stem}", "-" + self._fingerprint(arguments)
        found = []
        for block_dim in block_dims:
            case = Case(
                id=stem + tail if block_dim is None else f"{stem}-bd{block_dim}{tail}",
                kind=purpose.kind,
                dtype=dtype,
                sizes=point.sizes,
                arguments=arguments,
                block_dim=block_dim,
                pattern=purpose.pattern,
                check=purpose.check,
                probe=purpose.probe or (not space.dtypes_declared and dtype in space.dtypes),
                choices=choices,
                variation=purpose.variation,
                family=stem + tail,
            )
            known = [one for one in space.known_failures if _covers(one, case, scope)]
            found.append(_expected_to_fail(case, known) if known else case)
        return found

    def _arguments(
        self, dtype: str, point: Point, choices: Choices, variation: Variation | None, scope: Scope
    ) -> tuple[tuple[str, Any], ...]:
        chosen = {(choice.argument, choice.aspect): choice.value for choice in choices}
        values = {
            choice.argument: _evaluated(choice.value, scope, dtype)
            for choice in choices
            if choice.aspect == "value"
        }
        for tensor in self._space.tensors:
            name = tensor.name
            own = chosen.get((name, "dtype"), dtype)
            specs = [_spec(tensor, point.shapes[i], own, scope) for i in self._places[name]]
            specs *= chosen.get((name, "count"), 1)
            present = chosen.get((name, "present"), True)
            if variation and variation.argument == name:
                if not (specs and present):
                    raise _Impossible
                specs[-1] = _varied(specs[-1], variation)
            value = TensorList(tuple(specs)) if tensor.is_list else specs[0]
            values[name] = value if present else None
        return tuple([(name, values[name]) for name in self._space.names])

    def _fingerprint(self, arguments: tuple[tuple[str, Any], ...]) -> str:
        """Of what is timed, so that a series ends when an edit changes that, and only then."""
        suite = self._suite
        defaults = {one.name: one.default for one in suite.op.parameters if one.has_default}
        timed = [
            _essence(value)
            for name, value in arguments
            if name not in defaults or _comparable(value) != defaults[name]
        ]
        return case_ids.digest(repr((timed, suite.timing.cache, suite.inputs)))


def _stem(dtype: str, point: Point, choices: Choices) -> str:
    stem = "-".join(filter(None, [dtype, point.label, *[choice.label for choice in choices]]))
    return case_ids.safe(stem, case_ids.LONGEST_STEM) if len(stem) > case_ids.LONGEST_STEM else stem


def _spec(tensor: TensorArgument, shape: Shape, dtype: str, scope: Scope) -> TensorSpec:
    count = math.prod(shape)
    if count * dtypes.ITEM_BYTES[dtype] > MAX_TENSOR_BYTES or max(shape, default=0) >> 62:
        raise UserError(
            f"{tensor.name} would be {dtype}{list(shape)}, which is over the limit of "
            f"{MAX_TENSOR_BYTES >> 30} GiB for one tensor. Give smaller sizes."
        )
    if len(shape) > MAX_RANK:
        raise _Impossible
    bounds = None
    if tensor.bounds:
        low, high = (end(scope) if isinstance(end, Expression) else end for end in tensor.bounds)
        if not dtypes.is_float(dtype):
            least, most = dtypes.integer_range(dtype)
            low, high = math.ceil(max(low, least)), math.floor(min(high, most))
        if low > high or (tensor.unique and count > high - low + 1):
            raise _Impossible
        bounds = (low, high)
    needs_rows = tensor.layout in ("transposed", "padded")
    layout = "contiguous" if needs_rows and len(shape) < 2 else tensor.layout
    return TensorSpec(shape, dtype, layout, bounds, tensor.unique, tensor.padding)


def can_vary(shape: Shape, kind: str) -> bool:
    """False where it would be no different from the plain tensor."""
    wide = sum(size > 1 for size in shape)
    return wide >= {"transposed": 2, "padded": 2, "row": 2, "offset": 0}.get(kind, 1)


def _varied(spec: TensorSpec, variation: Variation) -> TensorSpec:
    shape, kind = spec.shape, variation.kind
    if kind == "cast":
        return replace(spec, dtype=variation.dtype)
    if not can_vary(shape, kind):
        raise _Impossible
    if kind == "row" or kind == "column" or kind == "scalar":
        shapes = {"row": shape[-1:], "column": (*shape[:-1], 1), "scalar": ()}
        return replace(spec, shape=shapes[kind])
    return replace(spec, layout=kind)


def _evaluated(value: Any, scope: Scope, dtype: str) -> Any:
    if isinstance(value, Expression):
        return value(scope)
    if isinstance(value, tuple):
        return tuple(_evaluated(item, scope, dtype) for item in value)
    return DtypeValue(dtype) if value == DtypeValue(CASE_DTYPE) else value


def _comparable(value: Any) -> Any:
    return value.name if isinstance(value, DtypeValue) else value


def _essence(value: Any) -> Any:
    """Spelled out field by field, so that a new field in TensorSpec moves no id."""
    if isinstance(value, TensorList):
        return [_essence(item) for item in value.items]
    if isinstance(value, TensorSpec):
        bounds = value.bounds and tuple(map(float, value.bounds))
        return value.shape, value.dtype, value.layout, bounds, value.unique, value.padding
    return _comparable(value)


def with_known_failures(suite: Suite, call: Case) -> Case:
    """For a call that was given whole. It has no named sizes, so no condition on those holds."""
    scope = {"dtype": call.dtype} | {name: _comparable(one) for name, one in call.arguments}
    known = [
        one
        for one in suite.space.known_failures
        if (one.when is None or one.when.names <= scope.keys()) and _covers(one, call, scope)
    ]
    return _expected_to_fail(call, known)


def _expected_to_fail(case: Case, known: Sequence[KnownFailure]) -> Case:
    """A check's name excuses its findings, and any wrong answer or refusal in its own cases."""
    own = {case.check, Check.EMPTY} if case.has_empty_tensor else {case.check}
    xfail = next((one.reason for one in known if not one.names or one.names & own), None)
    excused = tuple((name, one.reason) for one in known for name in sorted(one.names))
    return replace(case, xfail=xfail, excused=excused)


def _covers(known: KnownFailure, case: Case, scope: Scope) -> bool:
    return (
        all(getattr(case, field) in values for field, values in known.matches)
        and (not known.layouts or any(spec.layout in known.layouts for spec in case.tensors))
        and (not known.ids or any(fnmatchcase(case.id, one) for one in known.ids))
        and (known.when is None or holds(known.when, scope))
    )
