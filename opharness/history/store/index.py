"""history.db: each run's digest, kept in step with the run folders and rebuilt when damaged."""

import functools
import json
import sqlite3
import zlib
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path

import numpy as np
from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from opharness.history.store import digest
from opharness.history.store.digest import CHECK, Entry, Header, SeriesKey, series_id
from opharness.history.store.files import FORMAT
from opharness.history.store.points import POINT
from opharness.history.store.records import INFO, REMEASUREMENTS, RESULTS, DamagedRun, RunInfo
from opharness.history.store.run_folders import run_folders
from opharness.history.store.standings import Standings
from opharness.wording import with_progress

# A row for each run, not each result: a year is then read in a few hundred rows. zlib's checksum
# and the series' hashes expose the damage that SQLite does not notice. An op's cases end the same
# way on most nights, so runs share their standings.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS runs (
    folder TEXT PRIMARY KEY, stamp TEXT, header BLOB, points BLOB, checks BLOB, ops BLOB);
CREATE TABLE IF NOT EXISTS series (id INTEGER PRIMARY KEY, key TEXT);
CREATE TABLE IF NOT EXISTS standings (id TEXT PRIMARY KEY, cases BLOB);
PRAGMA user_version = {FORMAT};
"""


_HEADER, _KEY = TypeAdapter(Header), TypeAdapter(SeriesKey)
_STANDINGS = TypeAdapter(Standings)


class _Damaged(Exception):
    """The index's tables do not agree."""


_DAMAGE = (_Damaged, sqlite3.DatabaseError, zlib.error, json.JSONDecodeError, ValidationError)


@dataclass(frozen=True)
class Index:
    entries: tuple[Entry, ...]  # oldest first
    keys: dict[int, SeriesKey]
    unreadable: Mapping[Path, str]  # the runs that were left out, and why


RunFilter = Callable[[list[RunInfo]], list[RunInfo]]


def read_index(reports: Path, with_checks: RunFilter = lambda runs: []) -> Index:
    """Every run in `reports`, less the shards that were joined into a night."""
    if not (reports / "runs").is_dir():
        return Index((), {}, {})
    path = reports / "history.db"
    try:
        with FileLock(reports / ".history.lock"):
            try:
                return _refresh_and_read(path, reports, with_checks)
            except _DAMAGE:
                for stale in (path, path.with_name("history.db-journal")):
                    stale.unlink(missing_ok=True)
                return _refresh_and_read(path, reports, with_checks)
    except (OSError, sqlite3.Error, NotImplementedError):
        # A full, read-only or lockless disk: the folders still give the same answer.
        return _refresh_and_read(Path(":memory:"), reports, with_checks)


def _refresh_and_read(path: Path, reports: Path, with_checks: RunFilter) -> Index:
    with closing(sqlite3.connect(path)) as database:
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found not in (0, FORMAT):  # it holds nothing that the folders do not
            raise _Damaged
        if not found:
            database.executescript(_SCHEMA)
        with database:
            unreadable = _refresh(database, reports)
        return _read(database, reports, with_checks, unreadable)


def _refresh(database: sqlite3.Connection, reports: Path) -> dict[Path, str]:
    known = set(database.execute("SELECT folder, stamp FROM runs"))
    # Stamped before it is read, so that a run which grows meanwhile is read again.
    present = {(folder.name, _stamp(folder)) for folder in run_folders(reports)}
    database.executemany("DELETE FROM runs WHERE folder IS ? AND stamp IS ?", known - present)
    keys: set[SeriesKey] = set()
    unreadable = {}
    for name, stamp in with_progress(sorted(present - known), "Indexing runs"):
        try:
            run = digest.digest(reports / "runs" / name)
        except DamagedRun as error:
            unreadable[reports / "runs" / name] = str(error)
            continue
        header = json.dumps(_HEADER.dump_python(run.header))  # dump_json refuses a lone surrogate
        ops = json.dumps({op: _share(database, cases) for op, cases in run.standings.items()})
        blobs = (header.encode(), run.points.tobytes(), run.checks.tobytes(), ops.encode())
        row = (name, stamp, *(zlib.compress(blob, 1) for blob in blobs))
        database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)
        keys.update(run.series)
    for key in keys:
        verb = "REPLACE" if ":" in key.op else "INSERT OR IGNORE"  # the full name wins
        database.execute(f"{verb} INTO series VALUES (?, ?)", (series_id(key), json.dumps(key)))
    return unreadable


def _share(database: sqlite3.Connection, cases: Standings) -> str:
    text = json.dumps(cases, sort_keys=True).encode()
    id_ = blake2b(text, digest_size=8).hexdigest()
    database.execute("INSERT OR IGNORE INTO standings VALUES (?, ?)", (id_, zlib.compress(text, 1)))
    return id_


def _read(
    database: sqlite3.Connection, reports: Path, with_checks: RunFilter, unreadable: dict[Path, str]
) -> Index:
    @functools.cache
    def standings(id_: str) -> Standings:
        row = database.execute("SELECT cases FROM standings WHERE id = ?", [id_]).fetchone()
        return _STANDINGS.validate_python(json.loads(_unpacked(row and row[0])))

    names = database.execute("SELECT id, key FROM series")
    keys = {id_: _KEY.validate_python(json.loads(str(key))) for id_, key in names}
    if any(series_id(key) != id_ for id_, key in keys.items()):
        raise _Damaged
    runs = {}
    for folder, header, points, ops in database.execute(
        "SELECT folder, header, points, ops FROM runs ORDER BY folder"
    ):
        runs[folder] = Entry(
            _HEADER.validate_python(json.loads(_unpacked(header))),
            np.frombuffer(_unpacked(points), POINT),
            None,
            {op: standings(id_) for op, id_ in json.loads(_unpacked(ops)).items()},
            reports / "runs" / folder,
        )
        if not keys.keys() >= set(runs[folder].points["series"].tolist()):
            raise _Damaged
    joined = {part.id for run in runs.values() for part in run.info.parts}
    folders = [folder for folder, run in runs.items() if run.info.id not in joined]
    folders.sort(key=lambda folder: runs[folder].info.started)
    checked = {info.id for info in with_checks([runs[folder].info for folder in folders])}
    for folder in folders:
        if runs[folder].info.id in checked:
            for (blob,) in database.execute("SELECT checks FROM runs WHERE folder = ?", [folder]):
                runs[folder] = replace(runs[folder], checks=np.frombuffer(_unpacked(blob), CHECK))
    return Index(tuple(map(runs.__getitem__, folders)), keys, unreadable)


def _unpacked(cell: object) -> bytes:
    return zlib.decompress(cell if isinstance(cell, bytes) else b"")  # damage may change its type


def _stamp(folder: Path) -> str:
    """Holds the digests' version, so that any release replaces the rows of any other."""
    files = (folder / name for name in (INFO, RESULTS, REMEASUREMENTS))
    stats = (file.stat() for file in files if file.exists())
    return " ".join([f"v{digest.VERSION}", *(f"{one.st_size}:{one.st_mtime_ns}" for one in stats)])
