"""Files that carry their own checksum, so that a damaged one reads as absent."""

import hashlib
import os
from pathlib import Path


def write(path: Path, data: bytes) -> None:
    """The checksum goes last, where a program that loads the file does not mind it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{os.urandom(8).hex()}.draft")
    try:
        draft.write_bytes(data + hashlib.sha256(data).digest())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    data, checksum = content[:-32], content[-32:]
    return data if hashlib.sha256(data).digest() == checksum else None
