"""Dates and numbers as spreadsheets write them.

One cell rarely tells its convention, so a column is read under every convention that could
apply. It must fit at least one, and all that fit must agree; nothing is guessed.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import TypeVar

Value = TypeVar("Value")

DATE_ORDERS = ("dmy", "mdy", "ymd")
UNITS_US = {"ns": 1e-3, "us": 1.0, "μs": 1.0, "ms": 1e3, "s": 1e6}

_CLOCK = re.compile(
    r"(?:[T\s,]+|^)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*([AP]M)?\s*(Z|UTC|GMT)?"
    r"(?:([+-])(\d\d):?(\d\d)?)?$",
    re.IGNORECASE,
)
_TRIPLE = re.compile(r"(\d{1,4})\s*([-/.年 ])\s*(\d{1,2})\s*[-/.月 ]\s*(\d{1,4})[日.]?")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,\s]+", re.IGNORECASE)
_NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=timezone.utc)
_NUMBERS = {
    decimal: re.compile(
        rf"\+?(\d*|[1-9]\d{{0,2}}(?:[{groups} '’]\d{{2,3}})*[{groups} '’]\d{{3}})"
        rf"(?:[{decimal}](\d*))?([eE][-+]?\d+)?\s*({'|'.join(UNITS_US)})?"
    )
    for decimal, groups in (".,", ",.")
}


class BadCell(ValueError):
    def __init__(self, cell: str, problem: str) -> None:
        super().__init__(problem)
        self.cell = cell


def read_dates(cells: Collection[str], order: str | None = None) -> dict[str, datetime]:
    orders = [order] if order else DATE_ORDERS
    readers = {each: partial(_date, order=each, chosen=bool(order)) for each in orders}
    return _read_column(cells, readers, "a date such as 2025-03-31", "--date-order")


def read_times(cells: Collection[str], decimals: str, unit_us: float) -> dict[str, float]:
    """In microseconds. `decimals` holds the marks that could be this column's decimal mark."""
    readers = {f"'{mark}'": partial(_time, decimal=mark, unit_us=unit_us) for mark in decimals}
    return _read_column(cells, readers, "a time above zero such as 12.5", "--decimal")


def _read_column(
    cells: Collection[str],
    readers: Mapping[str, Callable[[str], Value]],
    expected: str,
    option: str,
) -> dict[str, Value]:
    readings: dict[str, dict[str, Value]] = {}
    misfits = []
    for name, reader in readers.items():
        values = {}
        try:
            for cell in cells:
                values[cell] = reader(unicodedata.normalize("NFKC", cell))
            readings[name] = values
        except (ValueError, OverflowError):
            misfits.append((len(values), cell))
    if not readings:
        problem = f"is not {expected}, or is not written like the cells above it"
        raise BadCell(max(misfits)[1], problem)
    (first_name, first), *others = readings.items()
    for name, other in others:
        if first != other:
            cell = next(cell for cell in cells if first[cell] != other[cell])
            one, two = (str(each[cell]).removesuffix(" 00:00:00+00:00") for each in (first, other))
            choice = f"{option} {first_name} or {option} {name}"
            raise BadCell(cell, f"could be {one} or {two}. Say which with {choice}")
    return first


def _time(text: str, decimal: str, unit_us: float) -> float:
    match = _NUMBERS[decimal].fullmatch(text)
    if not match:
        raise ValueError(text)
    whole, fraction, exponent, unit = match.groups("")
    digits = whole if whole.isdigit() else "".join(filter(str.isdigit, whole))
    time = float(f"{digits}.{fraction}{exponent}") * UNITS_US.get(unit, unit_us)
    if not 1e-9 < time < 1e15:
        raise ValueError(text)
    return time


def _date(text: str, order: str, chosen: bool) -> datetime:
    clock = _CLOCK.search(text)
    day = _day(_WEEKDAY.sub("", text[: clock.start()] if clock else text), order, chosen)
    if not 1990 <= day.year < 2200:
        raise ValueError(text)
    if not clock:
        return day
    hour, minute, second, half, _, sign, zone_hours, zone_minutes = clock.groups("")
    zone = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
    return day.replace(
        hour=int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour),
        minute=int(minute),
        second=int(second or 0),
        tzinfo=timezone(-zone if sign == "-" else zone),
    )


def _day(text: str, order: str, chosen: bool) -> datetime:
    if triple := _TRIPLE.fullmatch(text):
        first, separator, second, third = triple.groups()
        if len(first) == 4 or separator == "年":
            order = "ymd"
        elif separator == "." and len(third) == 4 and not chosen:
            order = "dmy"  # no locale puts the month first between dots
        parts = dict(zip(order, (first, second, third), strict=True))
        if len(parts["y"]) not in (2, 4):
            raise ValueError(text)
        year = int(parts["y"]) + 2000 * (len(parts["y"]) == 2)
        return datetime(year, int(parts["m"]), int(parts["d"]), tzinfo=timezone.utc)
    if re.fullmatch(r"\d{8}", text):
        return datetime.strptime(text, "%Y%m%d").replace(tzinfo=timezone.utc)
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):  # a date cell that lost its format
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    if re.fullmatch(r"\d{10}(\.\d+)?", text):
        return datetime.fromtimestamp(int(float(text)), timezone.utc)
    words = " ".join(re.findall(r"\w+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)))
    for pattern in _NAMED_MONTH:
        with suppress(ValueError):
            return datetime.strptime(words, pattern).replace(tzinfo=timezone.utc)
    raise ValueError(text)
