"""One call to make, described without tensors."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from opharness.check_table import Check
from opharness.results import Kind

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
    strides: tuple[int, ...] | None = None  # in elements; only where the layout is contiguous
    offset: int = 0  # from the start of its storage, with `strides`
    stored: Path | None = None  # a tensor saved by torch.save, in place of drawn values
    values: tuple[float, ...] | None = None  # the same, written out row by row
    on_host: bool = False  # it stays on the CPU, whatever the device

    @property
    def is_drawn(self) -> bool:
        return self.stored is None and self.values is None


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
class Variation:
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
    check: Check = Check.ACCURACY  # what it is for; every check also judges the values
    probe: bool = False  # outside what the suite declares, so the op may refuse
    xfail: str | None = None  # why it is known to give a wrong answer, or to be refused
    excused: tuple[tuple[str, str], ...] = ()  # the checks and sanitizer kinds named, and why
    neighbours: tuple["Case", ...] = ()  # calls to make in between, each unlike this in one way
    choices: tuple[Choice, ...] = ()  # with the variation, what a smaller case must keep
    variation: Variation | None = None
    family: str = ""  # the id less its blockDim; empty unless the sweep made the case
    given: bool = False  # whole, as a [[call]] is
    caller: str = ""  # the test or the line that made the call
    calls: int | None = None  # of a benchmark: how often the model made this very call
    similar_calls: int | None = None  # and how many untimed calls are nearest to it in size

    @property
    def tensors(self) -> list[TensorSpec]:
        """Those in lists too."""
        lists = (one.items if isinstance(one, TensorList) else (one,) for _, one in self.arguments)
        return [one for items in lists for one in items if isinstance(one, TensorSpec)]

    @property
    def has_empty_tensor(self) -> bool:
        return any(0 in one.shape for one in self.tensors)
