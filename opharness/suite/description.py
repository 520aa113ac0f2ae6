"""A case in words, for messages and records."""

import math
from typing import Any

from opharness.check_table import Check
from opharness.suite.case import Case, Choice, DtypeValue, TensorList, TensorSpec
from opharness.suite.suite import Suite

_SEMANTICS = {"row": "broadcast along rows", "column": "broadcast along columns", "scalar": "0-d"}


def sizes_text(suite: Suite, case: Case) -> str:
    """`M=1, K=16, alpha=0.5`: the same across dtypes and blockDims."""
    if not case.family:
        return ", ".join(f"{name}={_argument(value)}" for name, value in case.arguments)
    free = {size.name for size in suite.space.geometry.sizes} or dict(case.sizes).keys()
    values = dict(case.arguments)
    parts = [f"{name}={value}" for name, value in case.sizes if name in free]
    parts += [_choice(one, values[one.argument]) for one in case.choices if one.label]
    return ", ".join(parts)


def describe(suite: Suite, case: Case) -> str:
    """`float16, S=(1000,), block_dim=8`, and whatever else is unusual."""
    parts = ["" if case.given else case.dtype, sizes_text(suite, case)]
    if case.block_dim is not None:
        parts.append(f"block_dim={case.block_dim}")
    if case.pattern != "normal":
        parts.append("tied values" if case.pattern == "ties" else f"{case.pattern} values")
    if variation := case.variation:
        kind = variation.kind
        how = f"in {variation.dtype}" if kind == "cast" else _SEMANTICS.get(kind, kind)
        parts.append(f"{variation.argument} {how}")
    elif case.check != Check.ACCURACY:
        parts.append(case.check.replace("_", " "))
    return ", ".join(filter(None, parts))


def elements(case: Case) -> int:
    """Of the largest input."""
    return max((math.prod(spec.shape) for spec in case.tensors), default=0)


def _choice(choice: Choice, value: Any) -> str:
    if choice.aspect == "count":
        return f"len({choice.argument})={choice.value}"
    if choice.aspect == "dtype":
        return f"{choice.argument} in {choice.value}"
    return f"{choice.argument}={_argument(value)}"


def _argument(value: Any) -> str:
    if isinstance(value, TensorList):
        return f"[{', '.join(map(_argument, value.items))}]"
    if isinstance(value, TensorSpec):
        is_view = value.strides and value.layout == "contiguous"
        view = f" at {value.offset} with strides {value.strides}" if is_view else ""
        view += " on the CPU" * value.on_host
        return f"{value.dtype}{list(value.shape)}{view}"
    return value.name if isinstance(value, DtypeValue) else repr(value)
