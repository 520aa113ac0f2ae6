"""The folder that holds everything opharness compiles. Deleting it loses nothing but time."""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from opharness.errors import UserError

_KEEP_UNUSED_S = 30 * 24 * 3600


def section(name: str) -> Path:
    """One part of the cache, which OPHARNESS_CACHE moves."""
    import platformdirs

    root = os.environ.get("OPHARNESS_CACHE") or platformdirs.user_cache_dir("opharness")
    folder = Path(root).expanduser().absolute() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _unwritable(folder, error) from None
    return folder


def digest(*parts: str | bytes) -> str:
    """A short name for a sequence of contents."""
    total = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        total.update(b"%d:%s" % (len(data), data))
    return total.hexdigest()[:20]


@contextlib.contextmanager
def locked(entry: Path) -> Iterator[None]:
    """Lets one process at a time make an entry. The kernel frees the lock of one that is killed."""
    import filelock

    try:
        with filelock.FileLock(f"{entry}.lock"):
            yield
    except OSError as error:
        raise _unwritable(entry.parent, error) from None


def mark_used(entry: Path) -> None:
    with contextlib.suppress(OSError):  # a read-only cache still serves
        os.utime(entry)


def prune(folder: Path) -> None:
    """Deletes the entries of a section that have not been used for a month."""
    for entry in folder.iterdir():
        with contextlib.suppress(OSError):
            if entry.is_dir() and time.time() - entry.stat().st_mtime > _KEEP_UNUSED_S:
                shutil.rmtree(entry.rename(f"{entry}.stale"))  # never half of a live entry


def _unwritable(folder: Path, error: OSError) -> UserError:
    return UserError(
        f"Cannot build in the cache {folder}: {error}.\n"
        "Set OPHARNESS_CACHE to a folder that you can write to and that has room."
    )
