"""A case in words, for messages and records."""

import math
from typing import Any

from opharness.suite.assembly import specs
from opharness.suite.case import Case, Choice, DtypeValue
from opharness.suite.model import Suite

_SEMANTICS = {"row": "broadcast along rows", "column": "broadcast along columns", "scalar": "0-d"}


def sizes_text(suite: Suite, case: Case) -> str:
    """`M=1, K=16, alpha=0.5`: the same across dtypes and blockDims."""
    free = {size.name for size in suite.space.geometry.sizes} or dict(case.sizes).keys()
    values = dict(case.arguments)
    parts = [f"{name}={value}" for name, value in case.sizes if name in free]
    parts += [_choice(one, values[one.argument]) for one in case.choices if one.label]
    return ", ".join(parts)


def describe(suite: Suite, case: Case) -> str:
    """`float16, S=(1000,), block_dim=8`, and whatever else is unusual."""
    parts = [case.dtype, sizes_text(suite, case)]
    if case.block_dim is not None:
        parts.append(f"block_dim={case.block_dim}")
    if case.pattern != "normal":
        parts.append("tied values" if case.pattern == "ties" else f"{case.pattern} values")
    if twist := case.twist:
        how = f"in {twist.dtype}" if twist.dtype else _SEMANTICS.get(twist.kind, twist.kind)
        parts.append(f"{twist.argument} {how}")
    elif case.focus != "accuracy":
        parts.append(case.focus.replace("_", " "))
    return ", ".join(filter(None, parts))


def elements(case: Case) -> int:
    """Of the largest input."""
    return max((math.prod(spec.shape) for spec in specs(case)), default=0)


def _choice(choice: Choice, value: Any) -> str:
    if choice.aspect == "count":
        return f"len({choice.argument})={choice.value}"
    if choice.aspect == "dtype":
        return f"{choice.argument} in {choice.value}"
    return f"{choice.argument}={value.name if isinstance(value, DtypeValue) else repr(value)}"
