"""From the user's flag and settings to the device that is used."""

import dataclasses
from typing import Literal

from opharness.build import Target
from opharness.simulator import SimSettings
from opharness.suite import Settings

DeviceName = Literal["auto", "npu", "sim", "cuda", "cpu"]


def choose_target(device: DeviceName, settings: Settings) -> Target:
    """For the simulator, the environment outranks the project's settings."""
    target = Target.choose(device)
    if target.kind != "sim":
        return target
    names = (field.name for field in dataclasses.fields(SimSettings))
    given = {name: value for name in names if (value := getattr(settings.simulator, name))}
    return Target("sim", SimSettings.from_environment(SimSettings(**given)))
