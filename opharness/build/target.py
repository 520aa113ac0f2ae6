"""What an extension is built for."""

from dataclasses import dataclass, field
from typing import Literal

from opharness.build import cann
from opharness.simulator import SimSettings

Kind = Literal["sim", "npu", "cpu", "cuda"]


@dataclass(frozen=True)
class Target:
    kind: Kind
    sim: SimSettings = field(default_factory=SimSettings)

    @classmethod
    def choose(cls, device: Kind | Literal["auto"] = "auto") -> "Target":
        """`auto` is the card wherever there is a sign of one, except under `opharness sim`."""
        if device == "auto":
            device = "npu" if cann.has_ascend() and not cann.under_simulator() else "sim"
        return cls(device, SimSettings.from_environment()) if device == "sim" else cls(device)

    @property
    def uses_cann(self) -> bool:
        return self.kind in ("sim", "npu")

    def __str__(self) -> str:
        return {"sim": "the simulator", "npu": "the card"}.get(self.kind, self.kind)
