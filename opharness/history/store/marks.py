"""Empty files in a run's folder, which say how it was judged. They are not part of its record."""

from contextlib import suppress
from enum import Enum
from pathlib import Path


class Mark(Enum):
    GATED = ".gated"  # `import --gate` has judged it, so it can vouch for no other night
    ALL_CLEAR = ".all-clear"  # nothing was open, so no earlier run can be hiding anything

    def is_on(self, run: Path) -> bool:
        return (run / self.value).exists()

    def put_on(self, run: Path) -> None:
        with suppress(OSError):  # a read-only history is still judged
            (run / self.value).touch()

    def take_off(self, run: Path) -> None:
        (run / self.value).unlink(missing_ok=True)
