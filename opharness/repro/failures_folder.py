"""Keeps `reports/failures/` small, by removing the oldest of the folders that opharness saved."""

import contextlib
import fcntl
import os
import re
import shutil
import time
import weakref
import zipfile
from collections.abc import Iterator
from pathlib import Path

SCRIPT, INPUTS, COMPARATOR = "reproduce.py", "inputs.pt", "comparator.zip"
MOST_FOLDERS = 50
MOST_BYTES = 1 << 30
_NAME = re.compile(r"[A-Za-z0-9_-]+-[0-9a-f]{8}")
_CLOCK_TICK_S = 0.02  # a file's time may lag the clock by this much


class FailuresFolder:
    """One for each process of a run. What was saved since the oldest live one began is kept."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._began = time.time() - _CLOCK_TICK_S
        self._held: set[Path] = set()

    @contextlib.contextmanager
    def adding(self, label: str, digest: str) -> Iterator[Path]:
        """A folder to save a case in. Its lock tells other runs that this one is still going."""
        folder = self._path / f"{re.sub(r'[^A-Za-z0-9_-]+', '_', label)[:80]}-{digest[:8]}"
        folder.mkdir(parents=True, exist_ok=True)
        # The earliest locks protect all later folders too, and descriptors are few.
        if folder not in self._held and len(self._held) < MOST_FOLDERS:
            descriptor = os.open(folder, os.O_RDONLY)
            weakref.finalize(self, os.close, descriptor)
            self._held.add(folder)
            with contextlib.suppress(OSError):  # a file system with no locks
                fcntl.flock(descriptor, fcntl.LOCK_SH)
        try:
            yield folder
        finally:
            with contextlib.suppress(OSError):
                folder.rmdir()  # if nothing could be saved
            self._trim()

    def _trim(self) -> None:
        saved = sorted(filter(None, map(_saved, self._path.iterdir())))
        count, size = len(saved), sum(size for _, size, _ in saved)
        for saved_at, own_size, folder in saved:
            within = count <= MOST_FOLDERS and size <= MOST_BYTES
            if within or saved_at >= self._began or not _remove_unless_held(folder):
                return
            count, size = count - 1, size - own_size


def _saved(folder: Path) -> tuple[float, int, Path] | None:
    """Its time and size, unless the user has made it, renamed it, added to it or edited it."""
    try:
        if folder.is_symlink() or not _NAME.fullmatch(folder.name):
            return None
        files = {one.name: one.lstat() for one in folder.iterdir() if one.name != "__pycache__"}
        if not files.keys() <= {SCRIPT, INPUTS, COMPARATOR}:
            return None
        if SCRIPT in files:  # written last, so without it the run was killed as it saved
            with zipfile.ZipFile(folder / COMPARATOR) as archive:
                original = SCRIPT in archive.namelist() and archive.read(SCRIPT)
            if original and original != (folder / SCRIPT).read_bytes():
                return None
        saved_at = max(one.st_mtime for one in files.values() or [folder.stat()])
        return saved_at, sum(one.st_size for one in files.values()), folder
    except (OSError, zipfile.BadZipFile):  # it is no folder, or another run is removing it
        return None


def _remove_unless_held(folder: Path) -> bool:
    with contextlib.ExitStack() as opened:
        try:
            descriptor = os.open(folder, os.O_RDONLY)
            opened.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:  # it is gone, or the file system has no locks
            pass
        shutil.rmtree(folder, ignore_errors=True)  # it may be another user's
    return True
