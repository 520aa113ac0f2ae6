"""The parts of a case's id. Each comes from the case alone, so editing a suite moves no id."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

from opharness.suite.case import DtypeValue, Variation
from opharness.suite.expression import Expression
from opharness.suite.shapes import SizeValue
from opharness.suite.space import CASE_DTYPE

_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]|\.\.")
_LETTERS = "cghjkmnpqrstvwxz"  # no digits, vowels or "bd", which `-k` would match by accident
_LONGEST_PART = 32
LONGEST_STEM = 150


def digest(text: str, length: int = 4) -> str:
    return "".join(_LETTERS[byte % 16] for byte in hashlib.sha256(text.encode()).digest()[:length])


def sizes_label(sizes: Sequence[tuple[str, SizeValue]]) -> str:
    """`M3-K16`; or `8x2048`, where one starred size is all there is."""
    if len(sizes) == 1 and isinstance(sizes[0][1], tuple):
        return _size(sizes[0][1])
    return "-".join(_joined(name, _size(value)) for name, value in sizes)


def value_label(name: str, value: Any) -> str:
    return safe(_joined(name, _value(value)))


def variation_label(variation: Variation) -> str:
    return safe(f"{variation.argument}_{variation.dtype or variation.kind}")


def safe(text: str, longest: int = _LONGEST_PART) -> str:
    """Fit for a shell and a file name, and still unlike any other text's."""
    clean = _UNSAFE.sub("_", text)
    return (
        text if clean == text and len(text) <= longest else f"{clean[:longest]}_{digest(text, 8)}"
    )


def _joined(name: str, value: str) -> str:
    runs_together = name[-1].isdigit() or value[:1].isalpha()
    return f"{name}_{value}" if runs_together else name + value


def _size(value: SizeValue) -> str:
    return str(value) if isinstance(value, int) else "x".join(map(str, value)) or "scalar"


def _value(value: Any) -> str:
    if isinstance(value, tuple):
        return "_".join(map(_value, value)) or "empty"
    if isinstance(value, DtypeValue):
        return "same" if value.name == CASE_DTYPE else value.name
    if isinstance(value, Expression):
        return value.text
    return value if isinstance(value, str) else repr(value).lower().replace("+", "")
