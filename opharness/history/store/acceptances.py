"""accepted.jsonl: the slowdowns that someone took as the new normal."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from opharness.history.store.digest import SeriesKey
from opharness.history.store.files import FORMAT, append_lines, check_format, read_lines, writing

ACCEPTED = "accepted.jsonl"


@dataclass(frozen=True)
class Acceptance:
    key: SeriesKey
    normal_from: datetime  # the start of the first run at the accepted level
    change: float
    reason: str
    accepted: datetime


def read_acceptances(reports: Path) -> list[Acceptance]:
    path = reports / ACCEPTED
    found = []
    for record in filter(None, read_lines(path)):
        with suppress(KeyError, TypeError, ValueError):  # its slowdown opens again, and is seen
            check_format(record["format"], path)
            found.append(
                Acceptance(
                    SeriesKey(*(record[name] for name in SeriesKey._fields)),
                    datetime.fromisoformat(record["normal_from"]),
                    record["change"],
                    record["reason"],
                    datetime.fromisoformat(record["accepted"]),
                )
            )
    return found


def add_acceptances(reports: Path, acceptances: Iterable[Acceptance]) -> None:
    with writing(reports / ACCEPTED), FileLock(reports / ".history.lock"):
        known = set(read_acceptances(reports))
        records = [
            {
                "format": FORMAT,
                **each.key._asdict(),
                "normal_from": each.normal_from.isoformat(),
                "change": each.change,
                "reason": each.reason,
                "accepted": each.accepted.isoformat(),
            }
            for each in acceptances
            if each not in known
        ]
        if records:
            append_lines(reports / ACCEPTED, records)
