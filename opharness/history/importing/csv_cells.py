"""Dates and numbers as spreadsheets write them.

One cell rarely tells its convention, so a column is read under every convention that could
apply. It must fit at least one, and all that fit must agree; nothing is guessed. A column's
index holds its line numbers.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import Any

import pandas as pd

from opharness.errors import UserError

DATE_ORDERS = ("dmy", "mdy", "ymd")
UNITS_US = {"ns": 1e-3, "us": 1.0, "μs": 1.0, "ms": 1e3, "s": 1e6}

_YEARS = range(1990, 2200)  # any other comes of a slip, or of the wrong order
_ZONES = timedelta(days=1)  # a local date with no zone may be this far ahead
_SHORTEST_US, _LONGEST_US = 1e-9, 1e15  # far beyond any real time, either way
_DATE = re.compile(  # a weekday, the day, the time of day
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,\s]+)?(.*?)(?:[T\s,]+(\d\d?:\d\d.*))?$", re.I
)
_TRIPLE = re.compile(r"(\d{1,4})\s*([-/.年 ])\s*(\d{1,2})\s*[-/.月 ]\s*(\d{1,4})[日.]?")
# pandas would make up a missing day or year, so it gets only a month's name with two numbers.
_WHOLE_DAY = re.compile(r"\d{8}|(?=.*[a-z]{3})\D*\d+\D+\d+", re.I)
_NUMBERS = {
    decimal: re.compile(
        rf"\+?(\d*|[1-9]\d{{0,2}}(?:[{groups} '’]\d{{2,3}})*[{groups} '’]\d{{3}})"
        rf"(?:[{decimal}](\d*))?([eE][-+]?\d+)?\s*({'|'.join(UNITS_US)})?"
    )
    for decimal, groups in (".,", ",.")
}


def read_dates(cells: "pd.Series[str]", order: str | None) -> "pd.Series[Any]":
    orders = [order] if order else DATE_ORDERS
    readers = {each: partial(_date, order=each, chosen=bool(order)) for each in orders}
    dates = _read(cells, readers, "a date such as 2025-03-31", "--date-order")
    latest = datetime.now(timezone.utc) + _ZONES
    for line in dates.index[[date > latest for date in dates]]:
        problem = f"is in the future ({dates[line]:%Y-%m-%d}). Correct it, or remove the row"
        raise UserError(f"line {line}: date {cells[line]!r} {problem}.")
    return dates


def read_times(cells: "pd.Series[str]", marks: str, unit_us: float) -> "pd.Series[float]":
    """In microseconds. `marks` holds those that could be this column's decimal mark."""
    readers = {mark: partial(_time, decimal=mark, unit_us=unit_us) for mark in marks}
    return _read(cells.rename("time"), readers, "a time above zero such as 12.5", "--decimal")


def _read(
    cells: "pd.Series[str]",
    readers: Mapping[str, Callable[[str], object]],
    expected: str,
    option: str,
) -> "pd.Series[Any]":
    distinct = cells.drop_duplicates()
    texts = distinct.str.normalize("NFKC").tolist()
    columns = {way: list(map(reader, texts)) for way, reader in readers.items()}
    readings = pd.DataFrame(columns, distinct.index, dtype=object)
    fitting = readings.dropna(axis="columns")
    if fitting.empty:
        line = readings.isna().idxmax().max()  # where the way that got furthest gave out
        problem = f"is not {expected}, or is not written like the cells above it"
        raise UserError(f"line {line}: {cells.name} {cells[line]!r} {problem}.")
    first = fitting.iloc[:, 0]
    for line in fitting.index[fitting.ne(first, axis="index").any(axis="columns")]:
        rivals = fitting.loc[line].drop_duplicates()
        values = " or ".join(str(each).removesuffix(" 00:00:00+00:00") for each in rivals)
        choice = " or ".join(f"{option} {way!r}" for way in rivals.index)
        problem = f"could be {values}. Say which with {choice}"
        raise UserError(f"line {line}: {cells.name} {cells[line]!r} {problem}.")
    return cells.map(first.set_axis(distinct))


def _time(text: str, decimal: str, unit_us: float) -> float | None:
    """Not by pandas, which takes a thousands mark anywhere: 1,5 would be 15."""
    if not (match := _NUMBERS[decimal].fullmatch(text)):
        return None
    whole, fraction, exponent, unit = match.groups("")
    digits = "".join(filter(str.isdigit, whole))
    time = float(f"0{digits}.{fraction}{exponent}") * UNITS_US.get(unit, unit_us)
    return time if _SHORTEST_US < time < _LONGEST_US else None


def _date(text: str, order: str, chosen: bool) -> datetime | None:
    day, clock = _DATE.findall(text)[0]
    clock = re.sub(r"(UTC|GMT)(?=[-+])", "", clock, flags=re.I)  # or GMT+8 is taken to lie west
    with suppress(ValueError, OverflowError):
        when = pd.Timestamp(f"{_day(day, order, chosen)} {clock}").to_pydatetime(warn=False)
        if when.year in _YEARS:
            return when.replace(microsecond=0, tzinfo=when.tzinfo or timezone.utc)
    return None


def _day(text: str, order: str, chosen: bool) -> object:
    """In a form that pandas cannot misread. Its own `dayfirst` gives way to a month of 13."""
    if triple := _TRIPLE.fullmatch(text):
        first, separator, second, third = triple.groups()
        if len(first) == 4 or separator == "年":
            order = "ymd"
        elif separator == "." and len(third) == 4 and not chosen:
            order = "dmy"  # no locale puts the month first between dots
        form = "%" + " %".join(order.replace("y", "Y") if len(first + third) > 4 else order)
        return datetime.strptime(f"{first} {second} {third}", form).date()
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):  # a date cell that lost its format
        days = float(text.replace(",", "."))
        return pd.to_datetime(days, unit="D", origin="1899-12-30").round("s")
    if re.fullmatch(r"\d{10}(\.\d+)?", text):
        return pd.to_datetime(int(float(text)), unit="s")
    if not _WHOLE_DAY.fullmatch(text):
        raise ValueError(text)
    return text
