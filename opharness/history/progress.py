"""A progress bar for work over many nights."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")

_MANY = 30  # fewer nights are done before a bar could be read


def with_progress(items: Sequence[Item], description: str) -> Iterable[Item]:
    if len(items) < _MANY or not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, console=Console(stderr=True), transient=True)
