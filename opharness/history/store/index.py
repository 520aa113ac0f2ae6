"""history.db: each run's digest, kept in step with the run folders and rebuilt when damaged."""

import json
import sqlite3
import zlib
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from opharness.history.progress import with_progress
from opharness.history.store.digest import (
    CHECK,
    POINT,
    Header,
    Rows,
    SeriesKey,
    digest,
    series_id,
)
from opharness.history.store.files import FORMAT, check_format
from opharness.history.store.records import (
    INFO,
    REMEASUREMENTS,
    RESULTS,
    DamagedRun,
    RunInfo,
    run_folders,
)

# A row for each run, not each result: a year is then read in a few hundred rows. zlib's checksum
# and the series' hashes expose the damage that SQLite does not notice.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS runs (
    folder TEXT PRIMARY KEY, stamp TEXT, header BLOB, points BLOB, checks BLOB);
CREATE TABLE IF NOT EXISTS series (id INTEGER PRIMARY KEY, key TEXT);
PRAGMA user_version = {FORMAT};
"""


@dataclass(frozen=True)
class Entry:
    folder: Path
    header: Header
    points: Rows
    checks: Rows | None  # read only where asked for, since sweeps can be large

    @property
    def info(self) -> RunInfo:
        return self.header.info


@dataclass(frozen=True)
class Index:
    entries: tuple[Entry, ...]  # oldest first
    keys: dict[int, SeriesKey]
    problems: tuple[str, ...]  # of the runs that were left out


RunFilter = Callable[[list[RunInfo]], list[RunInfo]]


def read_index(reports: Path, with_checks: RunFilter = lambda runs: []) -> Index:
    """Every run in `reports`, less the shards that were joined into a night."""
    if not (reports / "runs").is_dir():
        return Index((), {}, ())
    path = reports / "history.db"
    try:
        with FileLock(reports / ".history.lock"):
            try:
                return _refresh_and_read(path, reports, with_checks)
            except (sqlite3.Error, zlib.error, ValueError, KeyError, TypeError):
                for stale in (path, path.with_name("history.db-journal")):
                    stale.unlink(missing_ok=True)
                return _refresh_and_read(path, reports, with_checks)
    except (OSError, sqlite3.Error, NotImplementedError):
        # A full, read-only or lockless disk: the folders still give the same answer.
        return _refresh_and_read(Path(":memory:"), reports, with_checks)


def _refresh_and_read(path: Path, reports: Path, with_checks: RunFilter) -> Index:
    with closing(sqlite3.connect(path)) as database:
        (found,) = database.execute("PRAGMA user_version").fetchone()
        check_format(found, path)
        if found != FORMAT:
            database.executescript(_SCHEMA)
        with database:
            problems = _refresh(database, reports)
        return _read(database, reports, with_checks, problems)


def _refresh(database: sqlite3.Connection, reports: Path) -> tuple[str, ...]:
    known = set(database.execute("SELECT folder, stamp FROM runs"))
    # Stamped before it is read, so that a run which grows meanwhile is read again.
    present = {(folder.name, _stamp(folder)) for folder in run_folders(reports)}
    database.executemany("DELETE FROM runs WHERE folder = ? AND stamp IS ?", known - present)
    keys: set[SeriesKey] = set()
    problems = []
    for name, stamp in with_progress(sorted(present - known), "Indexing runs"):
        try:
            run = digest(reports / "runs" / name)
        except DamagedRun as error:
            problems.append(str(error))
            continue
        header = vars(run.header) | {"info": run.header.info.to_record()}
        blobs = (json.dumps(header).encode(), run.points.tobytes(), run.checks.tobytes())
        row = (name, stamp, *(zlib.compress(blob, 1) for blob in blobs))
        database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", row)
        keys.update(run.series)
    for key in keys:
        verb = "REPLACE" if "::" in key.op else "INSERT OR IGNORE"  # the full name wins
        database.execute(f"{verb} INTO series VALUES (?, ?)", (series_id(key), json.dumps(key)))
    return tuple(problems)


def _read(
    database: sqlite3.Connection, reports: Path, with_checks: RunFilter, problems: tuple[str, ...]
) -> Index:
    names = database.execute("SELECT id, key FROM series")
    keys = {id_: SeriesKey(*json.loads(key)) for id_, key in names}
    if any(series_id(key) != id_ for id_, key in keys.items()):
        raise ValueError("a series' name is damaged")
    rows = database.execute("SELECT folder, header FROM runs ORDER BY folder")
    headers = {folder: _header(blob) for folder, blob in rows}
    joined = {part.id for header in headers.values() for part in header.info.parts}
    folders = [folder for folder, header in headers.items() if header.info.id not in joined]
    folders.sort(key=lambda folder: headers[folder].info.started)
    checked = {info.id for info in with_checks([headers[folder].info for folder in folders])}

    def table(folder: str, column: str, dtype: np.dtype[np.void]) -> Rows:
        query = f"SELECT {column} FROM runs WHERE folder = ?"
        (blob,) = database.execute(query, (folder,)).fetchone()
        return np.frombuffer(zlib.decompress(blob), dtype)

    entries = []
    for folder in folders:
        header, points = headers[folder], table(folder, "points", POINT)
        if not keys.keys() >= set(points["series"].tolist()):
            raise ValueError("a series' name is lost")
        checks = table(folder, "checks", CHECK) if header.info.id in checked else None
        entries.append(Entry(reports / "runs" / folder, header, points, checks))
    return Index(tuple(entries), keys, problems)


def _header(blob: bytes) -> Header:
    record = json.loads(zlib.decompress(blob))
    info = RunInfo.from_record(record["info"])
    return Header(info, tuple(record["ops"]), tuple(record["cards"]), record["damaged_lines"])


def _stamp(folder: Path) -> str:
    files = (folder / name for name in (INFO, RESULTS, REMEASUREMENTS))
    stats = (file.stat() for file in files if file.exists())
    return " ".join(f"{stat.st_size}:{stat.st_mtime_ns}" for stat in stats)
