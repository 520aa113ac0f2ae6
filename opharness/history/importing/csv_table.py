"""Reads a CSV of old timings, however a spreadsheet saved it."""

import codecs
import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args

import pandas as pd
from webencodings import Encoding, decode

from opharness.errors import UserError, at
from opharness.history.importing.csv_cells import UNITS_US, read_dates, read_times
from opharness.results import Clock
from opharness.spelling import closest

LARGEST_BYTES = 500_000_000  # the file is held in memory, several times over
_HEADER_LINES, _HEADER_LENGTH = 200, 10_000  # how far down and across a header is looked for
_GARBLED = "\ufffd"
_NAME_IT = "Save it as CSV UTF-8, or name it: --encoding gbk for Chinese Excel, or cp1252."
_REQUIRED = ["date", "op", "case", "time_us"]
_COLUMNS = [*_REQUIRED, "device", "clock", "commit", "card"]
_UNITS = {word + unit: us for word in ("time", "耗时") for unit, us in UNITS_US.items()}
_HEADINGS = {name: name for name in _COLUMNS} | {
    **dict.fromkeys(("timestamp", "datetime", "日期"), "date"),
    **dict.fromkeys(("operator", "opname", "算子"), "op"),
    **dict.fromkeys(("caseid", "用例"), "case"),
    **dict.fromkeys(_UNITS, "time_us"),
}
_DOTTED = r"\d\d?\.\d\d?\."  # a date
_NO_TIME = r"(?i:|--?|[–—]|n/?a|nan|null|none|#.*)"  # as in #N/A and #DIV/0!


@dataclass(frozen=True)
class Dialect:
    """What the user says where the file itself cannot."""

    date_order: str | None = None
    decimal: str | None = None
    encoding: str | None = None


class Sheet(NamedTuple):
    rows: pd.DataFrame  # with all of _COLUMNS; absent text is ""
    skipped: list[int]  # the lines that hold something, but no timing


def read_sheet(path: Path, dialect: Dialect) -> Sheet:
    with at(str(path)):
        encoding = dialect.encoding or "UTF-8"
        text = _text(path, encoding).rstrip("\0\x1a").replace("\0", _GARBLED)  # DOS padding goes
        misfit = f"Its encoding is not {encoding}. {_NAME_IT}"
        lines = io.StringIO(text, None).readlines()
        line, delimiter, headings = _find_header(lines)
        places = _places(line, headings, misfit * (_GARBLED in text))
        table = _body(lines, line, delimiter, len(headings), list(places.values()))
        rows = table[list(places.values())].set_axis(list(places), axis="columns")
        rows = rows.reindex(columns=_COLUMNS, fill_value="")
        timeless = rows["time_us"].str.fullmatch(_NO_TIME)
        remark = (rows["op"] + rows["case"] == "") & ~rows["date"].str.match(r"\d")
        skipped, rows = rows.index[timeless | remark].tolist(), rows[~(timeless | remark)]
        if rows.empty:
            raise UserError(f"there are no timings below the header on line {line}.")
        _check_cells(rows, misfit)
        unit_us = _UNITS[_word(headings[places["time_us"]])]
        dates = read_dates(rows["date"], dialect.date_order)
        marks = dialect.decimal or (".," if _may_be_continental(rows, dates, delimiter) else ".")
        times = read_times(rows["time_us"], marks, unit_us).astype(float)
        return Sheet(rows.assign(date=dates, time_us=times), skipped)


def _may_be_continental(rows: pd.DataFrame, dates: "pd.Series[Any]", delimiter: str) -> bool:
    """1.234 can be a thousand only where commas are decimal marks, and those files show it."""
    times, written = rows["time_us"], rows["date"]
    if delimiter == ";" or times.str.contains(",").any() or written.str.match(_DOTTED).any():
        return True
    leading = written.str.extract(r"^(\d\d?)\D", expand=False).astype(float)
    day_first = (leading == [date.day for date in dates]).all()
    # Each of these alone is common where points are decimal marks.
    return sum(map(bool, (day_first, delimiter != ",", times.str.isdecimal().any()))) > 1


def _check_cells(rows: pd.DataFrame, misfit: str) -> None:
    for name, cells in rows.items():
        _refuse(cells.str.contains("\n"), f"the {name} has a line break. Is a quote left open?")
        if name in _REQUIRED:
            _refuse(cells == "", f"the {name} is empty. Fill in every row.")
        _refuse(cells.str.contains(_GARBLED), f"the {name} is garbled. {misfit}")
    _refuse(~rows["clock"].isin(["", *get_args(Clock)]), "the clock is not device, model or wall.")


def _refuse(faulty: "pd.Series[bool]", problem: str) -> None:
    if faulty.any():
        raise UserError(f"line {faulty.idxmax()}: {problem}")


def _text(path: Path, encoding: str) -> str:
    """Bytes that do not fit matter only in a cell that is used, and are refused there."""
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise UserError(f"it is over {LARGEST_BYTES:,} bytes. Import it in parts.")
        content = path.read_bytes()
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
            raise UserError("it is a workbook or an archive. Save it as CSV, or unpack it.")
        "".encode(encoding)  # refuses a codec that is not for text, such as hex
        return decode(content, Encoding(encoding, codecs.lookup(encoding)))[0]
    except OSError as error:
        raise UserError(f"cannot read it: {error.strerror}.") from None
    except (LookupError, UnicodeError):
        raise UserError(f"--encoding {encoding} is not known. {_NAME_IT}") from None


def _word(heading: str) -> str:
    """A "?" stays, since it may be a µ that was lost, and would leave "time (s)"."""
    return re.sub(r"[^\w?\ufffd]|_", "", unicodedata.normalize("NFKC", heading))


def _meaning(heading: str) -> str | None:
    return None if heading == "times" else _HEADINGS.get(_word(heading))  # which is not time_s


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The line, delimiter and headings that give most of the required columns."""
    tried = []
    for number, line in enumerate(lines[:_HEADER_LINES] or [""], 1):
        for mark in ",;\t|":
            cells = next(csv.reader([line[:_HEADER_LENGTH]], delimiter=mark, skipinitialspace=True))
            tried.append((number, mark, [cell.strip().lower() for cell in cells]))
    return max(tried, key=lambda one: len({*_REQUIRED} & {*map(_meaning, one[2])}))


def _places(line: int, headings: list[str], misfit: str) -> dict[str, int]:
    places = {}
    for name in _COLUMNS:
        if found := [cell for cell in headings if _meaning(cell) == name]:
            heading = name if name in found else found[0]  # the exact one outranks its synonyms
            if found.count(heading) > 1:
                raise UserError(f"line {line} has two columns for {name!r}. Remove one.")
            places[name] = headings.index(heading)
    if lacking := next((name for name in _REQUIRED if name not in places), None):
        close = closest(lacking, (cell for cell in headings if not _meaning(cell)))
        hint = f"Did you mean {lacking!r} by {close!r}? " * bool(close)
        fault = f"line {line} has no column {lacking!r}" if places else "there is no header"
        raise UserError(f"{fault}. It needs {', '.join(_REQUIRED)}. {hint}{misfit}".strip())
    return places


def _body(
    lines: list[str], header: int, delimiter: str, width: int, used: list[int]
) -> pd.DataFrame:
    """The cells below the header, by line number, less comments and empty rows."""
    lines = lines[header - 1 :]
    try:
        records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        columns = range(max(map(len, records)))  # rows may be ragged
        table = pd.read_csv(
            io.StringIO("".join(lines)),
            sep=delimiter,
            names=columns,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except csv.Error as error:
        raise UserError(f"it is not valid CSV: {error}. Is a quote left open?") from None
    except pd.errors.ParserError as error:  # its message ends with the row
        line = header + int(re.findall(r"\d+", f"0 {error}")[-1])
        raise UserError(f"line {line} is not valid CSV. Close its quote.") from None
    heights = 1 + table.map(lambda cell: cell.count("\n")).sum(axis="columns")
    table = table.set_axis(header + heights.cumsum() - heights).map(_plain)
    comment = table[0].str.startswith("#")
    repeats_header = table[used].eq(table[used].iloc[0]).all(axis="columns")  # in joined files
    table = table[table.ne("").any(axis="columns") & ~repeats_header & ~comment]
    problem = f"it has more cells than headings. Put quotes around a cell that holds {delimiter!r}."
    _refuse(table.iloc[:, width:].ne("").any(axis="columns"), problem)
    return table


def _plain(cell: str) -> str:
    """Less the padding, and the wrapping that keeps a spreadsheet from converting a cell."""
    cell = cell.strip().strip("\ufeff\u200b")
    if cell.startswith('="') and cell.endswith('"'):
        return cell[2:-1]
    return cell.removeprefix("'") if cell.count("'") == 1 else cell
