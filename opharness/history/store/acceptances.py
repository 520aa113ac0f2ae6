"""accepted.jsonl: the slowdowns and lost coverage that someone took as the new normal."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from opharness.history.store.digest import SeriesKey
from opharness.history.store.files import FORMAT, append_lines, check_format, read_lines, writing
from opharness.history.store.records import Moment

ACCEPTED = "accepted.jsonl"
_USUAL = ("metric", "time")  # which is left out


@dataclass(frozen=True)
class Acceptance:
    key: SeriesKey  # with no case, for an op that is gone
    normal_from: Moment  # the start of the first run at the accepted level, or with the loss
    change: float
    reason: str
    accepted: Moment
    lost: bool = False  # of coverage, and not of speed
    time_us: float | None = None  # the accepted level, in the unit of the key's metric
    paired_with: str = ""  # the commit that `change` is from, if a pair showed it


_ACCEPTANCE = TypeAdapter(Acceptance)


def read_acceptances(reports: Path) -> list[Acceptance]:
    return list(filter(None, read_acceptance_lines(reports)))


def read_acceptance_lines(reports: Path) -> Iterator[Acceptance | None]:
    """With None for a damaged line, so that what it accepted is open again."""
    for line in read_lines(reports / ACCEPTED):
        found, record = None, line or {}
        with suppress(KeyError, TypeError, ValueError):
            check_format(record["format"], reports / ACCEPTED)
            key = [(dict([_USUAL]) | record)[name] for name in SeriesKey._fields]
            found = _ACCEPTANCE.validate_python(record | {"key": key})
        yield found


def add_acceptances(reports: Path, acceptances: Iterable[Acceptance]) -> None:
    with writing(reports / ACCEPTED), FileLock(reports / ".history.lock"):
        known = set(read_acceptances(reports))
        records = [
            {
                "format": FORMAT,
                **{name: one for name, one in each.key._asdict().items() if (name, one) != _USUAL},
                **_ACCEPTANCE.dump_python(each, exclude={"key"}, exclude_defaults=True),
            }
            for each in acceptances
            if each not in known
        ]
        if records:
            append_lines(reports / ACCEPTED, records)
