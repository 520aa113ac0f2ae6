"""The jobs that every device process can do. None of them needs the user's kernels."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from opharness.check_table import Allocator
from opharness.device import faults
from opharness.device.calm_threads import calm_threads
from opharness.device.interface import Device, open_device
from opharness.device.watchdog import Watchdog
from opharness.errors import UserError
from opharness.machine.target import Target
from opharness.ops import discovery
from opharness.results import DeviceInfo

_COPY_BYTES = 4 << 20
_SIDE = 32


class DeviceJobs:
    device: Device

    def __init__(self, watchdog: Watchdog) -> None:
        self._watchdog = watchdog

    def open(self, target: Target, card: int, allocator: Allocator) -> DeviceInfo:
        """The first job. It is for a subclass to install the guarded allocator."""
        with _as_fault(), calm_threads(target.kind == "sim"):
            self.device = open_device(target, card)
        self.device.watchdog = self._watchdog
        return self.device.info

    def move(self, repository: Path, copy: Path) -> None:
        """Puts another commit's copy in the repository's place, before anything is loaded."""

        def moved(folder: str) -> str:
            path = Path(folder).resolve()
            there = copy / path.relative_to(repository) if path.is_relative_to(repository) else None
            return str(there if there and there.is_dir() else path)  # a .venv is in no commit

        sys.path[:] = map(moved, sys.path)
        os.chdir(moved("."))

    def load(self, entry: str) -> None:
        discovery.load([entry])

    def modes(self) -> tuple[tuple[str, str], ...]:
        self.device.read_modes()
        return self.device.info.modes

    def check_card(self, card: int) -> None:
        """Raises DeviceFault unless both kinds of core answer. Copies go on while they hang."""
        # Small whole numbers, which every mode of every device multiplies exactly.
        sent = (torch.arange(_SIDE * _SIDE) % 7).float().view(_SIDE, _SIDE)
        with _as_fault(), calm_threads(self.device.info.simulated):  # its task queue starts here
            there = sent.to(torch.device(self.device.torch_device.type, card))
            received = (there @ there + there).cpu()
        if not torch.equal(sent @ sent + sent, received):
            raise faults.Unhealthy("a small matmul and sum on the card came out wrong")

    def time_a_copy(self) -> str:
        """For the doctor: tries the card's copies and events, and says what it found."""
        device, card = self.device, self.device.torch_device
        sent = torch.randint(256, (_COPY_BYTES,), dtype=torch.uint8)
        with _as_fault():
            source = sent.to(card)
            copy = torch.empty(_COPY_BYTES, dtype=torch.uint8, device=card)
            copy.copy_(source)  # the first one also loads CANN's op library
            start, end = device.event(), device.event()
            start.record()
            copy.copy_(source)
            end.record()
            device.synchronize()
            microseconds = start.elapsed_time(end) * 1000
            received = copy.cpu()
            free, total = device.api.mem_get_info(card.index)
        if not torch.equal(sent, received):
            raise faults.Unhealthy("a copy on the card came out changed")
        if not microseconds > 0:
            raise faults.DeviceFault(f"its events timed a copy at {microseconds} µs")
        return (
            f"{device.info.name}, {free / 2**30:.0f} of {total / 2**30:.0f} GiB free, "
            f"copies {_COPY_BYTES >> 20} MiB in {microseconds:.1f} µs"
        )


@contextlib.contextmanager
def _as_fault() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        # Whole, since CANN gives the cause, such as a missing Python module, many lines down.
        raise faults.DeviceFault(faults.whole(error), faults.as_fault(error).code) from None
