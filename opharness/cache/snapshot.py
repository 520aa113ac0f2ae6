"""The state of files, by their content, to tell later whether any has changed.

A path that ends in a slash stands for the names in that folder. Paths are plain strings, since a
build reads thousands of them and pathlib is slow.
"""

# ruff: noqa: PTH116, PTH123

import contextlib
import hashlib
import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from opharness.cache import digest, sealed

Snapshot = dict[str, tuple[str, str]]
"""Each path's stamp and state. While the stamp stays the same, the file need not be read."""

MISSING = "missing"
_SETTLED_NS = 2 * 10**9  # on a coarse clock, a younger file could change and keep its stamp
_LARGE_BYTES = 2**20
_LITTER = ("__pycache__", ".pytest_cache")


def stamp(path: str) -> str:
    """Differs after any write. No program can set a file's change time, as it can its mtime."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return _stamp(status) if stat.S_ISREG(status.st_mode) or path.endswith("/") else "there"


def files_under(folder: Path) -> list[str]:
    return [f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names]


class Files:
    """Reads each file at most once. The digests of large ones are kept in `store`."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._known: Snapshot = {}

    def snapshot(self, paths: Iterable[str]) -> Snapshot:
        return {path: self._entry(path) for path in paths}

    def state(self, path: str) -> str:
        return self._entry(path)[1]

    def first_change(self, snapshot: Snapshot) -> str | None:
        changed = (path for path, entry in snapshot.items() if not self.is_same(path, entry))
        return next(changed, None)

    def is_same(self, path: str, entry: tuple[str, str]) -> bool:
        old_stamp, old_state = entry
        with contextlib.suppress(OSError):
            if old_stamp and _stamp(os.lstat(path)) == old_stamp:
                return True
        return self.state(path) == old_state

    def _entry(self, path: str) -> tuple[str, str]:
        if path not in self._known:
            try:
                self._known[path] = self._read(path)
            except (FileNotFoundError, NotADirectoryError):
                self._known[path] = "", MISSING
            except OSError:
                self._known[path] = "", "unreadable"
        return self._known[path]

    def _read(self, path: str) -> tuple[str, str]:
        if path.endswith("/"):
            with os.scandir(path) as entries:
                names = [f"{one.name} {one.is_dir()}" for one in entries if one.name not in _LITTER]
            return "", digest(*sorted(names))
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            target = os.path.realpath(path)
            return "", f"link {target} {'' if Path(target).is_symlink() else self.state(target)}"
        if not stat.S_ISREG(status.st_mode):
            return "", "folder" if stat.S_ISDIR(status.st_mode) else "special"
        settled = _stamp(status) if time.time_ns() - status.st_ctime_ns > _SETTLED_NS else ""
        is_large = settled and status.st_size > _LARGE_BYTES
        content = self._kept_digest(path, settled) if is_large else _content_digest(path)
        return settled, f"{'program' if status.st_mode & stat.S_IXUSR else 'file'} {content}"

    def _kept_digest(self, path: str, file_stamp: str) -> str:
        kept = self._store / digest(os.path.realpath(path), file_stamp) / "digest"
        if known := sealed.read(kept):
            return known.decode()
        content = _content_digest(path)
        with contextlib.suppress(OSError):
            sealed.write(kept, content.encode())
        return content


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"


def _content_digest(path: str) -> str:
    total = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(2**18):
            total.update(block)
    return total.hexdigest()[:20]
