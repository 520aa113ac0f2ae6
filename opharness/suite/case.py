"""One call to make, described without tensors."""

from dataclasses import dataclass
from typing import Any, Literal

from opharness.results import Kind

# What a case is for. Every focus also judges the values that the op returns.
Focus = Literal[
    "accuracy",  # with the memory check, and agreement across blockDims
    "layouts",
    "semantics",
    "repeats",
    "order",
    "leaks",
    "asynchrony",
    "second_card",
    "meta",
    "gradients",
]
Layout = Literal["contiguous", "transposed", "sliced", "padded", "offset", "expanded"]
Pattern = Literal["normal", "tiny", "large", "ties", "nonfinite"]


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[int, ...]
    dtype: str  # torch's name, without "torch."
    layout: Layout = "contiguous"
    bounds: tuple[float, float] | None = None  # both ends included; an index range too
    unique: bool = False  # indices that may not repeat
    padding: int | None = None  # an index that means "skip", mixed into the others


@dataclass(frozen=True)
class TensorList:
    items: tuple[TensorSpec, ...]


@dataclass(frozen=True)
class DtypeValue:
    """The value of a ScalarType argument: `getattr(torch, name)`."""

    name: str


@dataclass(frozen=True)
class Choice:
    """One of the values over which a suite sweeps an argument."""

    argument: str
    aspect: Literal["value", "present", "count", "dtype"]
    value: Any
    label: str  # for the id; empty for what goes without saying


@dataclass(frozen=True)
class Twist:
    """The one respect in which a probe departs from the suite."""

    argument: str
    kind: Layout | Literal["row", "column", "scalar", "cast"]  # the last four are ATen's semantics
    dtype: str = ""  # for "cast"


@dataclass(frozen=True)
class Case:
    id: str
    kind: Kind
    dtype: str
    sizes: tuple[tuple[str, int | tuple[int, ...]], ...]
    # In schema order, less the blockDim one: a TensorSpec, a TensorList, a DtypeValue, None or a
    # plain value (a tuple for a list). One that only the suite's builder makes is left out.
    arguments: tuple[tuple[str, Any], ...]
    block_dim: int | str | None = None
    pattern: Pattern = "normal"
    focus: Focus = "accuracy"
    probe: bool = False  # outside what the suite declares, so the op may refuse
    xfail: str | None = None  # the reason
    neighbours: tuple["Case", ...] = ()  # for "order": the Bs, each unlike this in one respect
    choices: tuple[Choice, ...] = ()  # with the twist, what a smaller case must keep
    twist: Twist | None = None
