"""The folder that holds everything opharness compiles. Deleting it loses nothing but time."""

import contextlib
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from opharness.errors import UserError

_KEEP_UNUSED_S = 30 * 24 * 3600
_QUIET_WAIT_S, _LONGEST_WAIT_S = 5, 3600


def section(name: str) -> Path:
    """One part of the cache, which OPHARNESS_CACHE moves."""
    folder = _root() / name
    try:
        _make_usable(folder)
    except OSError as error:
        raise _unwritable(folder, error) from None
    return folder


def entry(folder: Path, key: str) -> Path:
    """A folder in a section, to be filled under `locked`."""
    _make_usable(folder / key)
    mark_used(folder / key)
    return folder / key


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
        os.close(open_lock(entry))
        lock = filelock.FileLock(f"{entry}.lock")
        try:
            held = lock.acquire(_QUIET_WAIT_S)
        except filelock.Timeout:
            print(f"opharness: waiting for another build in {entry}", file=sys.stderr, flush=True)
            held = lock.acquire(_LONGEST_WAIT_S)
        with held:
            yield
    except filelock.Timeout as error:
        raise UserError(
            f"Another process has held {error.lock_file} for over an hour. "
            "`fuser` on that file names it. Let it go on, or end it."
        ) from None
    except OSError as error:
        raise _unwritable(entry.parent, error) from None


def open_lock(entry: Path) -> int:
    """The descriptor of an entry's lock file. One that cannot be opened is replaced."""
    lock = Path(f"{entry}.lock")
    if lock.exists() and not (lock.is_file() and os.access(lock, os.R_OK | os.W_OK)):
        discard(lock)
    return os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)


def mark_used(entry: Path) -> None:
    with contextlib.suppress(OSError):  # a read-only cache still serves
        os.utime(entry)


def prune(folder: Path) -> None:
    """Deletes the entries of a section that have not been used for a month."""
    for entry in folder.iterdir():
        with contextlib.suppress(OSError):
            if entry.is_dir() and time.time() - entry.stat().st_mtime > _KEEP_UNUSED_S:
                discard(entry)


def discard(entry: Path) -> None:
    """Renames it first, so that its name is free even if some of it cannot be deleted."""
    with contextlib.suppress(OSError):
        stale = entry.rename(entry.with_name(f"{os.urandom(8).hex()}.stale"))
        stale.unlink() if stale.is_file() else shutil.rmtree(stale, ignore_errors=True)


def _root() -> Path:
    """Users who share a cache each have their own part, so none can spoil another's files."""
    import platformdirs

    own = Path(platformdirs.user_cache_dir("opharness"))
    root = Path(os.environ.get("OPHARNESS_CACHE") or own).expanduser().resolve()
    with contextlib.suppress(OSError):  # section() says what is wrong
        root.mkdir(parents=True, exist_ok=True)
        if root.stat().st_uid != os.geteuid():
            return root / f"user-{os.geteuid()}" if os.access(root, os.W_OK) else own.resolve()
    return root


def _make_usable(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
        discard(folder)
    folder.mkdir(parents=True, exist_ok=True)


def _unwritable(folder: Path, error: OSError) -> UserError:
    return UserError(
        f"Cannot build in the cache {folder}: {error}.\n"
        "Set OPHARNESS_CACHE to a folder that you can write to and that has room."
    )
