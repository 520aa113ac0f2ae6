"""Numbers as people read them. A missing value, None or NaN, gives an empty string."""

import math


def duration(us: float | None) -> str:
    return _scaled(us, 1000, ("µs", "ms", "s"))


def size(count: float | None) -> str:
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB"))


def bandwidth(per_s: float | None) -> str:
    return _scaled(per_s, 1000, ("B/s", "kB/s", "MB/s", "GB/s", "TB/s"))


def flop_rate(per_s: float | None) -> str:
    return _scaled(per_s, 1000, ("FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s"))


def count(number: float | None) -> str:
    return _scaled(number, 1000, ("", "k", "M", "G")).replace(" ", "")


def share(fraction: float | None) -> str:
    if fraction is None or math.isnan(fraction):
        return ""
    return f"{fraction:,.0%}" if fraction < 100 else "far over"


def change(fraction: float | None) -> str:
    return "" if fraction is None or math.isnan(fraction) else f"{fraction:+.1%}"


def ratio(factor: float | None) -> str:
    return "" if factor is None or math.isnan(factor) else f"{factor:,.2f}×"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _scaled(value: float | None, step: int, names: tuple[str, ...]) -> str:
    if value is None or not math.isfinite(value):
        return ""
    power = 0
    while abs(value) >= 999.5 and power < len(names) - 1:
        value, power = value / step, power + 1
    return f"{value:.3g} {names[power]}" if value < 999.5 else f"{value:,.0f} {names[power]}"
