"""Writing and reading the record's files so that a kill or a full disk loses nothing."""

import json
import os
import secrets
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from opharness.errors import UserError

FORMAT = 1


def check_format(found: int, path: Path) -> None:
    if found > FORMAT:
        raise UserError(
            f"{path} is in format {found}, from a newer opharness; this one reads up to format "
            f"{FORMAT}. Upgrade opharness, or use another reports folder."
        )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. What was recorded before is safe. "
            "Free some space, or choose another reports folder."
        ) from None


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    with writing(path):
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def json_lines(records: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def append_lines(path: Path, records: Iterable[dict[str, Any]]) -> None:
    """Adds whole lines or none. One writer at a time."""
    content = json_lines(records)
    with writing(path), path.open("a+b", buffering=0) as file:
        size = file.tell()
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            content = b"\n" + content  # a killed writer's torn line must not swallow ours
        try:
            while content:
                content = content[file.write(content) :]
        except OSError:
            file.truncate(size)
            raise


def read_lines(path: Path) -> Iterator[dict[str, Any] | None]:
    """Each line's object, or None for a damaged line. A torn last line was never recorded."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for line in file:
                try:
                    record = json.loads(line)
                except ValueError:
                    if line.endswith("\n") and line.strip():
                        yield None
                else:
                    yield record if isinstance(record, dict) else None
    except FileNotFoundError:
        return
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None


def is_torn(path: Path) -> bool:
    """Whether the file ends within a line."""
    with path.open("rb") as file:
        last = b"".join(deque(file, maxlen=1))
    try:
        json.loads(last.strip() or b"{}")
    except ValueError:
        return True
    return False
