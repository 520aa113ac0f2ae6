"""The kind of device that ops are built for and run on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from opharness.machine import cann
from opharness.results import DeviceKind
from opharness.simulator import SimSettings

DeviceName = Literal["auto", DeviceKind]


@dataclass(frozen=True)
class Target:
    kind: DeviceKind
    sim: SimSettings = field(default_factory=SimSettings)

    @property
    def uses_cann(self) -> bool:
        return self.kind in ("sim", "npu")

    @property
    def torch_type(self) -> str:
        return "npu" if self.uses_cann else self.kind

    def __str__(self) -> str:
        return {"sim": "the simulator", "npu": "the card"}.get(self.kind, self.kind)


def choose_target(device: DeviceName, simulator: Mapping[str, Any]) -> Target:
    """`auto` is the card wherever there is a sign of one, except under `opharness sim`.

    `simulator` is [tool.opharness.simulator], which the environment outranks.
    """
    if device == "auto":
        device = "npu" if cann.has_ascend() and not cann.under_simulator() else "sim"
    if device != "sim":
        return Target(device)
    return Target(device, SimSettings.from_environment(SimSettings(**simulator)))
