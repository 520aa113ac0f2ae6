"""Searches the commits between a good one and a bad one. The repository is only read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from opharness.git import git


@dataclass
class Bisection:
    repository: Path
    good: list[str]
    bad: str
    skipped: list[str] = field(default_factory=list)

    def candidates(self) -> list[str]:
        """With the bad commit itself. Each halves the rest better than those after it."""
        lines = git(
            self.repository, "rev-list", "--bisect-all", self.bad, "--not", *self.good, "--"
        )
        return [line.split()[0] for line in lines.splitlines()]

    def search(self, is_bad: Callable[[str], bool | None]) -> None:
        """`is_bad` gives None for a commit that cannot be tried."""
        while left := [one for one in self.candidates() if one not in (self.bad, *self.skipped)]:
            if (answer := is_bad(left[0])) is None:
                self.skipped.append(left[0])
            elif answer:
                self.bad = left[0]
            else:
                self.good.append(left[0])
