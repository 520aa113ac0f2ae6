"""What a process that collected tells the one that records. Under xdist the two differ."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pydantic

from opharness.results import DeviceInfo, Kind, Result


class Planned(NamedTuple):
    op: str
    case: str
    kind: Kind
    dtype: str
    block_dim: int | str | None


@dataclass(frozen=True)
class Manifest:
    device: DeviceInfo
    ops: list[str]  # all that exist, whether or not this run has cases for them
    uncovered: list[str]
    thresholds: dict[str, float]
    cases: dict[str, Planned]  # by node id

    def unrun(self, nodeid: str, reason: str = "") -> Result:
        op, case, kind, dtype, block_dim = self.cases[nodeid]
        device = (self.device.name, self.device.simulated, self.device.clock)
        return Result(op, case, kind, "not_run", dtype, block_dim, *device, reason=reason)

    def to_builtins(self) -> dict[str, Any]:
        builtins: dict[str, Any] = pydantic.TypeAdapter(Manifest).dump_python(self, mode="json")
        return builtins

    @staticmethod
    def from_builtins(builtins: dict[str, Any]) -> "Manifest":
        return pydantic.TypeAdapter(Manifest).validate_python(builtins)
