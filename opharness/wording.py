"""Counts, quantities, tables and progress as people read them."""

import io
import math
import sys
from collections.abc import Container, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")

MODELLED = "modelled times, calibrated on other ops on a 910B2"

_MANY = 30  # fewer items are done before a bar could be read


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(us: float) -> str:
    return _scaled(us, 1000, ("µs", "ms", "s"))


def size(count: float) -> str:
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB"))


def bandwidth(per_s: float) -> str:
    return _scaled(per_s, 1000, ("B/s", "kB/s", "MB/s", "GB/s", "TB/s"))


def flop_rate(per_s: float) -> str:
    return _scaled(per_s, 1000, ("FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s"))


def share(fraction: float) -> str:
    return f"{fraction:,.0%}" if fraction < 100 else "far over"


def shortened(text: str, longest: int = 240) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def aligned(rows: Iterable[Sequence[str]], right: Container[int]) -> list[str]:
    """A table's lines for a terminal. The columns at the places in `right` are set flush right."""
    from rich.console import Console  # slow to import, and a run needs it only at its end
    from rich.table import Table
    from rich.text import Text

    table, text = Table.grid(padding=(0, 2)), io.StringIO()
    for row in rows:
        table.add_row(*map(Text, row))  # a plain string would be read as markup
    for place, column in enumerate(table.columns):
        column.justify = "right" if place in right else "left"
    # Far wider than any terminal, since ids are copied and searched for, and must stay whole.
    Console(file=text, width=1_000_000, force_terminal=False, force_jupyter=False).print(table)
    return [line.rstrip() for line in text.getvalue().splitlines()]


def with_progress(items: Sequence[Item], description: str) -> Iterable[Item]:
    if len(items) < _MANY or not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, console=Console(stderr=True), transient=True)


def _scaled(value: float, step: int, names: tuple[str, ...]) -> str:
    if not math.isfinite(value):
        return ""
    power = 0
    while abs(value) >= 999.5 and power < len(names) - 1:
        value, power = value / step, power + 1
    return f"{value:.3g} {names[power]}" if value < 999.5 else f"{value:,.0f} {names[power]}"
