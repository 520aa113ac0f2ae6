"""What machine is simulated."""

import os
from dataclasses import dataclass
from typing import Literal, cast

from opharness.errors import UserError

MODEL_VERSION = "2"  # raise it with any change to the modelled times; 0.1 recorded none
CHIPS = (
    *(f"Ascend910B{model}" for model in (1, 2, 3, 4)),
    *(f"Ascend910_{model}" for model in (9362, 9372, 9381, 9382, 9391, 9392)),
)
MAX_CARDS = 16

SimClock = Literal["model", "wall"]


@dataclass(frozen=True)
class SimSettings:
    chip: str = "Ascend910B4"
    clock: SimClock = "model"
    cards: int = 2

    def __post_init__(self) -> None:
        object.__setattr__(self, "chip", _full_name(self.chip))
        if self.chip not in CHIPS:
            raise _invalid("chip", self.chip, f"one of {', '.join(CHIPS)}")
        if self.clock not in ("model", "wall"):
            raise _invalid("clock", self.clock, "model or wall")
        if not 1 <= self.cards <= MAX_CARDS:
            raise _invalid("cards", self.cards, f"1 to {MAX_CARDS}")

    @classmethod
    def from_environment(cls, defaults: "SimSettings | None" = None) -> "SimSettings":
        """Reads OPHARNESS_SIM_CHIP, OPHARNESS_SIM_CLOCK and OPHARNESS_SIM_CARDS."""
        defaults = defaults or cls()
        chip = os.environ.get("OPHARNESS_SIM_CHIP") or defaults.chip
        clock = os.environ.get("OPHARNESS_SIM_CLOCK") or defaults.clock
        cards = os.environ.get("OPHARNESS_SIM_CARDS") or str(defaults.cards)
        if not cards.isdecimal():
            raise _invalid("cards", cards, f"1 to {MAX_CARDS}")
        return cls(chip, cast(SimClock, clock), int(cards))

    def variables(self) -> dict[str, str]:
        return {
            "OPHARNESS_SIM_CHIP": self.chip,
            "OPHARNESS_SIM_CLOCK": self.clock,
            "OPHARNESS_SIM_CARDS": str(self.cards),
        }


def _full_name(name: str) -> str:
    """Takes `910b3` for Ascend910B3, and `A2` or `A3` for a chip of that family."""
    names = {chip.lower().removeprefix("ascend"): chip for chip in CHIPS}
    names |= {"a2": "Ascend910B4", "a3": "Ascend910_9391"}
    return names.get(name.lower().removeprefix("ascend"), name)


def _invalid(setting: str, value: object, valid: str) -> UserError:
    return UserError(
        f"The simulator's {setting} (OPHARNESS_SIM_{setting.upper()}) cannot be {value!r}. "
        f"Use {valid}."
    )
