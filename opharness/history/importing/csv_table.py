"""Reads a CSV of old timings, however a spreadsheet saved it."""

import csv
import difflib
import io
import json
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, get_args

from opharness.errors import UserError
from opharness.history.importing.csv_cells import UNITS_US, BadCell, read_dates, read_times
from opharness.results import Clock

LARGEST_BYTES = 500_000_000
_LINES_ABOVE_HEADER = 200
_REQUIRED = ("date", "op", "case", "time_us")
_COLUMNS = (*_REQUIRED, "device", "clock", "commit", "card")
_HEADINGS = {name: name for name in _COLUMNS if name != "time_us"} | {
    **dict.fromkeys(("timestamp", "datetime", "日期"), "date"),
    **dict.fromkeys(("operator", "opname", "算子"), "op"),
    **dict.fromkeys(("caseid", "用例"), "case"),
}
_TIME_HEADING = re.compile(rf"(?:time|耗时)({'|'.join(UNITS_US)})")
_NO_TIME = {"", "-", "--", "–", "—", "na", "n/a", "nan", "null", "none"}


@dataclass(frozen=True)
class Dialect:
    """What the user says where the file itself cannot."""

    date_order: str | None = None
    decimal: str | None = None
    encoding: str | None = None


class Row(NamedTuple):
    date: datetime
    op: str
    case: str
    time_us: float
    device: str = ""
    clock: str = ""
    commit: str = ""
    card: str = ""


@dataclass(frozen=True)
class Sheet:
    rows: list[Row]
    skipped: list[int]  # the lines that hold something, but no timing


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    cells: list[str]
    places: dict[str, int]
    unit_us: float


def read_sheet(path: Path, dialect: Dialect) -> Sheet:
    text = _text(path, dialect.encoding)
    header = _find_header(path, text)
    rows, skipped = [], []
    dates: dict[str, int] = {}  # each distinct cell, with its first line
    times: dict[str, int] = {}
    for line, cells in _body(path, text, header):
        date, op, case, time, _, clock, *_ = cells
        is_remark = not (op or case) and not (date[:1].isdigit() and time)
        if is_remark or time.lower() in _NO_TIME or time.startswith("#"):  # #N/A, #DIV/0!
            skipped.append(line)
            continue
        if not (date and op and case):
            lacking = _COLUMNS[cells.index("")]
            raise UserError(f"{path}, line {line}: the {lacking} is empty. Fill in every row.")
        if "\ufffd" in "".join(cells):
            raise UserError(
                f"{path}, line {line} is not UTF-8. Save the file as CSV UTF-8, or name its "
                "encoding, as in --encoding gbk."
            )
        if clock and clock not in get_args(Clock):
            raise UserError(f"{path}, line {line}: clock {clock!r} is not device, model or wall.")
        dates.setdefault(date, line)
        times.setdefault(time, line)
        rows.append(cells)
    if not rows:
        raise UserError(f"{path} has no timings below its header on line {header.line}.")
    try:
        days = read_dates(dates, dialect.date_order)
    except BadCell as bad:
        raise UserError(f"{path}, line {dates[bad.cell]}: date {bad.cell!r} {bad}.") from None
    # 1.234 can be a thousand only where commas are decimal marks, and those files show it.
    continental = header.delimiter == ";" or any("," in cell for cell in times)
    continental |= any(re.match(r"\d\d?\.\d\d?\.", cell) for cell in dates)
    try:
        values = read_times(
            times, dialect.decimal or (".," if continental else "."), header.unit_us
        )
    except BadCell as bad:
        raise UserError(f"{path}, line {times[bad.cell]}: time {bad.cell!r} {bad}.") from None
    return Sheet(
        [Row(days[date], op, case, values[time], *more) for date, op, case, time, *more in rows],
        skipped,
    )


def _text(path: Path, encoding: str | None) -> str:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise UserError(f"{path} is over {LARGEST_BYTES:,} bytes. Import it in parts.")
        content = path.read_bytes()
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
            raise UserError(f"{path} is a workbook or an archive. Save it as CSV, or unpack it.")
        # Undecodable bytes matter only in the cells that are used, and are refused there.
        return content.decode(encoding or json.detect_encoding(content), errors="replace")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except LookupError:
        raise UserError(f"--encoding {encoding} is unknown. Try gbk, big5 or cp1252.") from None


def _find_header(path: Path, text: str) -> _Header:
    best = _Header(0, ",", [], {}, 1.0)
    for number, line in zip(range(1, _LINES_ABOVE_HEADER), io.StringIO(text, None), strict=False):
        for delimiter in ",;\t|":
            start = line[:10_000].replace("\0", "")
            cells = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True), [])
            header = _header(path, number, delimiter, cells)
            if header.places.keys() >= set(_REQUIRED):
                return header
            best = max(best, header, key=lambda each: len(each.places))
    wanted = f"It needs a header row with the columns {', '.join(_REQUIRED)}"
    if not best.places:
        raise UserError(f"{path} has no header that opharness knows. {wanted}.")
    lacking = next(name for name in _REQUIRED if name not in best.places)
    unused = [cell for place, cell in enumerate(best.cells) if place not in best.places.values()]
    close = difflib.get_close_matches(lacking, unused, 1, 0.5)
    hint = f" Did you mean {lacking!r} by {close[0]!r}?" if close else ""
    raise UserError(f"{path}, line {best.line} has no column {lacking!r}. {wanted}.{hint}")


def _header(path: Path, line: int, delimiter: str, cells: list[str]) -> _Header:
    places: dict[str, int] = {}
    unit_us, doubled = 1.0, None
    for place, cell in enumerate(cells):
        word = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", cell).lower())
        name = _HEADINGS.get(word)
        if (time := _TIME_HEADING.fullmatch(word)) and cell.strip().lower() != "times":
            # A mangled µ would leave "time (s)".
            name = None if "\ufffd" in cell or "?" in cell else "time_us"
        if name is None:
            continue
        if name in places:
            if cell.strip().lower() == cells[places[name]].strip().lower():
                doubled = name
            if cell.strip().lower() != name:
                continue  # the exact heading outranks its synonyms
        places[name] = place
        if time:
            unit_us = UNITS_US[time[1]]
    if doubled and places.keys() >= set(_REQUIRED):
        raise UserError(f"{path}, line {line} has two columns for {doubled!r}. Remove one.")
    return _Header(line, delimiter, cells, places, unit_us)


def _body(path: Path, text: str, header: _Header) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each line's number, and its cells in the order of _COLUMNS."""
    lines = io.StringIO(text.rstrip("\x1a\0"), None)
    for _ in range(header.line):
        next(lines)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    width = len(header.cells)
    pick = itemgetter(*(header.places.get(name, width) for name in _COLUMNS))
    headings = tuple(map(_plain, pick([*header.cells, ""])))
    line = header.line + 1
    try:
        for cells in reader:
            if "".join(cells).strip() and not cells[0].startswith("#"):
                if "".join(cells[width:]).strip():
                    raise UserError(
                        f"{path}, line {line} has {len(cells)} cells under {width} headings. "
                        f"Put quotes around a cell that holds {header.delimiter!r}."
                    )
                row = tuple(map(_plain, pick([*cells[:width], *[""] * (width + 1)])))
                if "\n" in "".join(row) and len(cells) < width:
                    raise csv.Error("a quote is never closed")
                if row != headings:  # files pasted together repeat it
                    yield line, row
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {line} is not valid CSV: {error}.") from None


def _plain(cell: str) -> str:
    """Less the padding, and the wrapping that keeps a spreadsheet from converting a cell."""
    cell = cell.strip().strip("\ufeff\u200b")
    if cell.startswith('="') and cell.endswith('"'):
        return cell[2:-1]
    if cell.startswith("'") and cell.count("'") == 1:
        return cell[1:]
    return sys.intern(cell)
