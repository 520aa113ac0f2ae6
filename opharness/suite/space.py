"""Everything over which a suite's cases range."""

from dataclasses import dataclass, field
from typing import Any

from opharness.suite.case import Choice, Layout, Pattern
from opharness.suite.expression import Expression
from opharness.suite.shapes import Form, Geometry, SizeValue

BlockDim = int | str | None
Choices = tuple[Choice, ...]
Bound = float | Expression

CASE_DTYPE = "dtype"  # as the value of a ScalarType argument


@dataclass(frozen=True)
class TensorArgument:
    name: str
    forms: tuple[Form, ...]  # several for a list whose items differ
    is_list: bool = False
    mutated: bool = False
    bounds: tuple[Bound, Bound] | None = None
    unique: bool = False
    padding: int | None = None
    layout: Layout = "contiguous"


@dataclass(frozen=True)
class ListedCase:
    """One set of sizes from a [[case]] or a [[benchmark]]."""

    sizes: tuple[tuple[str, SizeValue], ...]  # perhaps not all of them
    dtypes: tuple[str, ...]
    block_dims: tuple[BlockDim, ...]
    options: tuple[Choices, ...]


@dataclass(frozen=True)
class KnownFailure:
    reason: str
    matches: tuple[tuple[str, tuple[Any, ...]], ...]  # a field of the case, and its values
    names: frozenset[str]  # of checks and sanitizer kinds; none: wrong answers and refusals
    layouts: tuple[str, ...]
    ids: tuple[str, ...]
    when: Expression | None


@dataclass(frozen=True)
class Space:
    geometry: Geometry = field(default_factory=Geometry)
    names: tuple[str, ...] = ()  # of the arguments that a case holds, in schema order
    tensors: tuple[TensorArgument, ...] = ()
    options: tuple[Choices, ...] = ()  # a case takes one of each
    filters: tuple[Expression, ...] = ()  # conditions that involve more than sizes
    dtypes: tuple[str, ...] = ()
    dtypes_declared: bool = True
    block_dims: tuple[BlockDim, ...] = (None,)
    patterns: tuple[Pattern, ...] = ()  # none: all, with "nonfinite" as a probe
    layouts: tuple[Layout, ...] = ()  # declared
    huge: bool = False
    cases: tuple[ListedCase, ...] = ()
    benchmarks: tuple[ListedCase, ...] = ()
    known_failures: tuple[KnownFailure, ...] = ()
