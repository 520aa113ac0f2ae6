"""Checks a machine from the driver up to the sample ops, and says how to mend it."""

from collections.abc import Iterator

from opharness.doctor import card_checks, machine_checks
from opharness.doctor.diagnosis import Diagnosis
from opharness.machine.target import Target


def examine(target: Target, samples: bool = True) -> Iterator[Diagnosis]:
    """Yields each diagnosis as it is made. No device is opened on software that is unsound."""
    sound = True
    for diagnosis in machine_checks.examine(target):
        sound &= diagnosis.status != "failed"
        yield diagnosis
    if sound:
        yield from card_checks.examine(target, samples)
    else:
        yield Diagnosis("cards", "skipped", "not tried until the problems above are mended")
