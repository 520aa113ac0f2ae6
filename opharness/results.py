"""The values that pass from a run to its record. Nothing here needs torch or pytest."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from opharness.check_table import Check, Keyword
from opharness.metrics import Metric

Kind = Literal["correctness", "benchmark"]
Outcome = Literal[
    "passed", "failed", "unsupported", "xfailed", "skipped", "not_simulated", "not_run"
]
Severity = Literal["error", "warning"]
BlockDimEffect = Literal["confirmed", "unknown", "ignored"]
# Whether a case vouches for the op's values. "none": it had none, or its check would pass anything.
Values = Literal["compared", "zeros", "no_reference", "none"]
Clock = Literal["device", "model", "wall"]
Limit = Literal["memory", "pipe", "waiting", "imbalance", "launch"]
DeviceKind = Literal["npu", "sim", "cuda", "cpu"]


class Label(Keyword):
    """The details of a finding that code looks for. Any other label is only shown."""

    WHERE = "where"
    WORST = "worst"
    HINT = "hint"
    SMALLEST = "smallest"
    CALLER = "caller"
    RERUN = "rerun"
    SCRIPT = "script"


class Cause(Keyword):
    """The causes that code looks for. Any other only groups failures."""

    NEVER_WRITTEN = "never written"
    NOT_FINITE = "NaN or infinity"
    OUTPUT_COUNT = "number of outputs"
    MISSING_OUTPUT = "missing output"
    SHAPE = "shape"
    DTYPE = "dtype"
    ZEROS_EXPECTED = "zeros are expected"
    ZEROS_PASS = "zeros would pass"
    BY_CHANCE = "inconclusive by chance"  # skipped this once, as under load; no coverage is lost


@dataclass(frozen=True)
class WrongMap:
    """Where an output's wrong elements lie, as a coarse grid over (all other dims, last dim)."""

    shape: tuple[int, ...]
    cells: tuple[tuple[float, ...], ...]  # the share of each cell that is wrong


@dataclass(frozen=True)
class Finding:
    check: Check
    severity: Severity
    message: str  # one line that reads on from the op's name: "is wrong in 8 of 1,000 elements"
    cause: str = ""  # free of numbers; an op's failures with one check and cause read as one
    details: tuple[tuple[str, str], ...] = ()  # (label, text)
    wrong_map: WrongMap | None = None
    separate: bool = False  # an error that does not just follow from the result's first

    def with_hint(self, hint: str) -> "Finding":
        """In place of any that it has. An empty hint is none."""
        others = tuple(detail for detail in self.details if detail[0] != Label.HINT)
        return replace(self, details=(*others, (Label.HINT, hint)) if hint else others)


class SourceLine(NamedTuple):
    """One API on one line of a kernel."""

    place: str  # "add.cpp:41"
    api: str
    pipe: str
    busy_us: float  # on an average working core
    calls: int
    read: int  # bytes of global memory
    written: int


@dataclass(frozen=True)
class Work:
    """What a call's simulated kernels did, in brief."""

    limit: Limit
    pipe: str  # if that is the limit
    bound_us: float
    compute_us: float  # of the busiest computing pipe, if all cores shared its work
    memory_us: float  # of its traffic, at full bandwidth
    other_us: float  # in ATen ops and copies
    kernels: int  # launches
    kernel_place: str  # this and the next two are of the kernel that takes longest
    cores: int  # that work
    evenness: float  # 1 if all of the chip's end together
    bytes_read: int
    bytes_written: int
    pipes: dict[str, tuple[float, float]]  # busy and stalled µs, on an average working core
    lines: tuple[SourceLine, ...]  # the hottest
    single_buffers: tuple[str, ...]  # the places of queues that wait for their only buffer


@dataclass(frozen=True)
class Timing:
    time_us: float  # median device time of one call
    low_us: float  # 95% interval of that median
    high_us: float
    samples: int
    noisy: bool = False
    cache: Literal["cold", "warm"] = "cold"
    host_us: float | None = None
    launch_bound: bool = False
    escapes_stream: bool = False
    bytes_moved: int | None = None
    flops: float | None = None  # of one call
    peak_bytes_per_s: float | None = None  # measured on this device
    peak_flops_per_s: float | None = None
    peak_memory_bytes: int | None = None
    baseline_us: float | None = None
    control_us: float | None = None  # fixed host work, timed alongside
    least_host_us: float | None = None  # load only ever adds to it, so the least is judged
    syncs: int | None = None
    launches: int | None = None
    work: Work | None = None  # on the modelled clock, if it launched a kernel


@dataclass(frozen=True)
class Pair:
    """Another commit's op and this one's, timed in turns."""

    commit: str
    trouble: str = ""  # why they were not
    processes: int = 0  # of each
    change: float = 0.0  # the log of the new time over the old
    error: float = 0.0  # its standard error
    old: dict[Metric, float] = field(default_factory=dict)
    new: dict[Metric, float] = field(default_factory=dict)
    what_changed: str = ""  # in the kernels, on the modelled clock


@dataclass(frozen=True)
class Result:
    op: str
    case: str
    kind: Kind
    outcome: Outcome
    dtype: str
    block_dim: int | str | None  # as the suite wrote it
    device: str
    simulated: bool
    clock: Clock
    findings: tuple[Finding, ...] = ()
    block_dim_effect: BlockDimEffect = "unknown"
    blocks: int | None = None  # block_dim as a number
    sizes: str = ""  # "M=1024, K=256", with swept scalars; equal across dtypes and blockDims
    elements: int = 0  # of the largest input
    reason: str = ""  # why it neither passed nor failed
    allowance_used: float | None = None  # 1.0 is the limit
    card: str | None = None  # "host:physical id"
    duration_s: float = 0.0
    timing: Timing | None = None  # only on a benchmark that passed
    values: Values = "compared"  # as a record that does not say is taken
    calls: int | None = None  # of a recorded benchmark: how often the model made this very call
    similar_calls: int | None = None  # and how many untimed calls it stands for besides
    # Of a timing in a git repository:
    uncommitted: bool | None = None  # whether it used a file that is not as in the commit
    outside: str = ""  # a digest of the ops' code that git does not hold, if there is any
    pair: Pair | None = None  # only among the remeasurements, and in place of a timing

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")


@dataclass(frozen=True)
class DeviceInfo:
    kind: DeviceKind
    name: str  # "Ascend910B4", "simulated Ascend910B4", "cpu"; part of a series' key
    clock: Clock
    cube_cores: int
    vector_cores: int
    l2_bytes: int
    memory_bytes: int
    versions: tuple[tuple[str, str], ...] = ()  # of cann, driver, torch, torch_npu, model
    modes: tuple[tuple[str, str], ...] = ()  # settings that change results or times, such as HF32

    @property
    def simulated(self) -> bool:
        return self.kind == "sim"

    def blocks(self, block_dim: int | str | None) -> int | None:
        if isinstance(block_dim, str):
            return self.cube_cores if block_dim == "cube" else self.vector_cores
        return block_dim
