"""What the process that plans a run tells the one that records it. Under xdist the two differ."""

from dataclasses import dataclass, field
from typing import NamedTuple

from opharness.results import DeviceInfo, Kind, Result
from opharness.suite import Case, Suite


class Planned(NamedTuple):
    op: str
    case: str
    kind: Kind
    dtype: str
    block_dim: int | str | None
    source: str  # the suite's path, by which Plan finds it again
    inferred: bool

    @staticmethod
    def of(suite: Suite, case: Case) -> "Planned":
        names = (suite.op.name, case.id, case.kind, case.dtype, case.block_dim)
        return Planned(*names, suite.path, suite.inferred)

    def unrun(self, device: DeviceInfo, reason: str = "") -> Result:
        op, case, kind, dtype, block_dim, *_ = self
        where = (device.name, device.simulated, device.clock)
        return Result(
            op, case, kind, "not_run", dtype, block_dim, *where, reason=reason, values="none"
        )


@dataclass(frozen=True)
class Manifest:
    device: DeviceInfo
    cases: dict[str, Planned]  # by whatever the driver calls them, such as pytest's node ids
    thresholds: dict[str, float]  # by op; by "op case" where its suites differ
    ops: list[str]  # all that exist, if `every_op`; or else those that it has cases for
    every_op: bool
    partial: bool
    whole_ops: list[str]  # those with no case left out
    uncovered: list[str]
    notes: list[str] = field(default_factory=list)
