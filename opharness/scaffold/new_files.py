"""Creates files that do not exist yet."""

from collections.abc import Mapping
from pathlib import Path


def create(contents: Mapping[Path, str]) -> dict[Path, bool]:
    """For each file, whether it was written; one that is already there is kept."""
    written = {}
    for path, text in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
            written[path] = True
        except FileExistsError:
            written[path] = False
    return written
