"""accepted.jsonl: the slowdowns that someone took as the new normal."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from opharness.history.store.digest import SeriesKey
from opharness.history.store.files import FORMAT, append_lines, check_format, read_lines, writing
from opharness.history.store.records import Moment

ACCEPTED = "accepted.jsonl"


@dataclass(frozen=True)
class Acceptance:
    key: SeriesKey
    normal_from: Moment  # the start of the first run at the accepted level
    change: float
    reason: str
    accepted: Moment


_ACCEPTANCE = TypeAdapter(Acceptance)


def read_acceptances(reports: Path) -> list[Acceptance]:
    found = []
    for record in filter(None, read_lines(reports / ACCEPTED)):
        with suppress(KeyError, TypeError, ValueError):  # its slowdown opens again, and is seen
            check_format(record["format"], reports / ACCEPTED)
            key = [record[name] for name in SeriesKey._fields]
            found.append(_ACCEPTANCE.validate_python(record | {"key": key}))
    return found


def add_acceptances(reports: Path, acceptances: Iterable[Acceptance]) -> None:
    with writing(reports / ACCEPTED), FileLock(reports / ".history.lock"):
        known = set(read_acceptances(reports))
        records = [
            {
                "format": FORMAT,
                **each.key._asdict(),
                **_ACCEPTANCE.dump_python(each, exclude={"key"}),
            }
            for each in acceptances
            if each not in known
        ]
        if records:
            append_lines(reports / ACCEPTED, records)
