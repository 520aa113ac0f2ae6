"""A folder's build trees. Each is made once, and serves until something that it read changes.

CANN's ascendc.cmake links its objects over themselves, so a second make in a tree fails.
"""

import fcntl
import itertools
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from opharness import cache
from opharness.cache import sealed, variables
from opharness.cache.snapshot import Files, Snapshot

_RECORD = "opharness-record"
_held: dict[Path, int] = {}


@dataclass(frozen=True)
class Record:
    """Only a tree whose build succeeded has one."""

    libraries: list[str]
    inputs: Snapshot
    outputs: Snapshot
    names: list[str]  # of the variables that were read, whether they were set or not
    variables: dict[str, str]
    unwatched: list[str]

    @classmethod
    def read(cls, tree: Path) -> "Record | None":
        data = sealed.read(tree / _RECORD)
        return cls(**json.loads(data)) if data else None

    def write(self, tree: Path) -> None:
        sealed.write(tree / _RECORD, json.dumps(vars(self)).encode())

    def why_stale(self, environment: Mapping[str, str], files: Files) -> str | None:
        if self.unwatched:
            return f"what {self.unwatched[0]} reads cannot be seen"
        if changed := variables.values(self.names, environment).items() ^ self.variables.items():
            return f"${min(changed)[0]} changed"
        if path := files.first_change(self.inputs):
            return f"{path} changed"
        if path := files.first_change(self.outputs):
            return f"{path} is not as it was built"
        return None


def existing(home: Path) -> list[Path]:
    """The newest first."""
    trees = (path for path in home.iterdir() if path.name.isdecimal() and path.exists())
    return sorted(trees, key=lambda tree: -tree.stat().st_mtime)


def fresh(home: Path) -> Path:
    """An empty tree. The others are deleted, unless a process may still load from them."""
    for tree in filter(_is_free, existing(home)):
        cache.discard(tree)
    # The same path as last time suits the objects that have it compiled in.
    trees = (home / str(number) for number in itertools.count())
    tree = next(one for one in trees if not os.path.lexists(one) and _is_free(one))
    tree.mkdir()
    return tree


def hold(tree: Path) -> int:
    """Keeps the tree for as long as this process, or one that inherits the descriptor, lives."""
    if tree not in _held:
        _held[tree] = cache.open_lock(tree)
        fcntl.flock(_held[tree], fcntl.LOCK_SH)
    return _held[tree]


def release(tree: Path) -> None:
    os.close(_held.pop(tree))


def _is_free(tree: Path) -> bool:
    with os.fdopen(cache.open_lock(tree), "rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
