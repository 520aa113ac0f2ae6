"""A run folder: run.json, results.jsonl and remeasurements.jsonl."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from hashlib import blake2b
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, NonNegativeFloat, PlainSerializer, TypeAdapter, ValidationError

from opharness.errors import UserError
from opharness.git import short
from opharness.history.store.files import FORMAT, check_format, read_lines, replace_file, writing
from opharness.metrics import Metric, rule
from opharness.results import DeviceInfo, Kind, Outcome, Result, Work

INFO = "run.json"
RESULTS = "results.jsonl"
REMEASUREMENTS = "remeasurements.jsonl"
NO_DEVICE = DeviceInfo("cpu", "no device", "wall", 0, 0, 0, 0)  # until a run has opened one
NIGHT = timedelta(hours=20)  # room for a queue, but short of the next night
ZONES = timedelta(days=1)  # a CSV's date may be local

_CLOCK_SKEW = timedelta(hours=1)  # between machines
_SWEEPS = ("smoke", "default", "full")
_OUTCOMES = frozenset(get_args(Outcome))
_REQUIRED = {
    "op": str,
    "case": str,
    "kind": str,
    "outcome": str,
    "device": str,
    "simulated": bool,
    "clock": str,
}

RunStatus = Literal["running", "complete", "interrupted"]
Moment = Annotated[
    datetime,
    AfterValidator(lambda moment: moment.replace(tzinfo=moment.tzinfo or timezone.utc)),
    PlainSerializer(datetime.isoformat),  # with "+00:00", as format 1 has it, and not "Z"
]
_RESULT = TypeAdapter(Result)
_WORK = TypeAdapter(Work)
_THRESHOLDS = TypeAdapter(dict[str, NonNegativeFloat])


class DamagedRun(UserError):
    """A run.json that cannot be read. The rest of the history goes on without its run."""


@dataclass(frozen=True)
class Part:
    """One shard of a joined night."""

    id: str
    index: int
    status: RunStatus
    planned: int | None = None
    errors: tuple[str, ...] = ()


@dataclass(frozen=True)
class RunInfo:
    id: str
    started: Moment
    device: DeviceInfo
    status: RunStatus = "running"  # a killed run stays so
    commit: str | None = None
    dirty: bool = False
    parent: str | None = None  # the commit's first
    subject: str = ""  # of its message
    host: str = ""
    opharness: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    ops: tuple[str, ...] = ()  # all that existed, whether run or not
    partial: bool = False  # whether any case of its sweep was left out
    shard: tuple[int, int] | None = None  # (I, N), counted from 1
    parts: tuple[Part, ...] = ()
    part_count: int = 0  # the N of a joined night
    imported_from: str | None = None  # the name of a CSV
    planned: int | None = None  # how many results it should have
    remeasured: int = 0  # and how many remeasurements
    errors: tuple[str, ...] = ()  # in loading, in collecting, or outside any case
    whole_ops: tuple[str, ...] = ()  # of a partial run, those with no case left out
    every_op: bool = False  # whether a partial run collected every suite, so that `ops` has all
    inferred: tuple[str, ...] = ()  # the ops whose suites were guessed
    uncovered: tuple[str, ...] = ()  # those with neither a suite nor a reference
    notes: tuple[str, ...] = ()  # of calls in the user's tests that were not checked

    @property
    def is_watch(self) -> bool:
        return bool(self.settings.get("watch"))

    @property
    def is_shard(self) -> bool:
        return self.shard is not None and self.shard[1] > 1

    @property
    def whole(self) -> bool:
        """Whether what this run lacks is really gone."""
        return self.covers(None)

    def covers(self, op: str | None) -> bool:
        """The same, for one op's cases."""
        return self._ended_well and (not self.partial or op in self.whole_ops)

    @property
    def knows_every_op(self) -> bool:
        return self._ended_well and (not self.partial or self.every_op)

    @property
    def _ended_well(self) -> bool:
        return self.status == "complete" and not self.errors and not self.is_shard

    def has_code_of(self, other: "RunInfo") -> bool:
        """For certain."""
        return bool(self.commit) and self.commit == other.commit and not (self.dirty or other.dirty)

    def reaches(self, other: "RunInfo", kind: Kind) -> bool:
        """Whether this run's options would bring a case of that kind from the other run."""
        ours, theirs = (run.settings.get("sweep") for run in (self, other))
        narrower = ours in _SWEEPS and theirs in _SWEEPS[_SWEEPS.index(ours) + 1 :]
        return (
            not narrower
            and self.is_watch == other.is_watch
            and self.settings.get("only") in (None, kind)
        )

    def shares_device(self, other: "RunInfo") -> bool:
        return (self.device.name, self.device.kind) == (other.device.name, other.device.kind)

    def is_after(self, present: datetime) -> bool:
        return self.started > present + (ZONES if self.imported_from else _CLOCK_SKEW)

    @property
    def short_commit(self) -> str:
        return short(self.commit)

    @property
    def model(self) -> str | None:
        """The version of the modelled clock, if it used that."""
        is_modelled = self.device.clock == "model" and not self.imported_from
        return dict(self.device.versions).get("model", "1") if is_modelled else None

    def threshold(self, op: str, case: str = "", metric: Metric = "time") -> float:
        """A case has its own only where the op's suites differ."""
        given, name = self.settings.get("thresholds", {}), threshold_name(op, metric)
        usual = rule(metric, self.device.simulated).threshold
        return float(given.get(f"{name} {case}", given.get(name, usual)))


_INFO = TypeAdapter(RunInfo)


@dataclass(frozen=True)
class StoredRun:
    path: Path
    info: RunInfo
    results: tuple[Result, ...]


def threshold_name(op: str, metric: Metric) -> str:
    return op if metric == "time" else f"{op} [{metric}]"


def run_id(started: datetime, tag: str) -> str:
    """Sorts by time."""
    return f"{started.astimezone(timezone.utc):%Y%m%d-%H%M%S}-{tag}"


def write_info(folder: Path, info: RunInfo) -> None:
    record = {"format": FORMAT, **_INFO.dump_python(info)}
    record["modes"] = dict(record["device"].pop("modes"))
    record["versions"] = dict(record["device"].pop("versions"))
    record |= {"chip": info.device.name, "simulated": info.device.simulated}
    replace_file(folder / INFO, json.dumps(record, indent=2, default=str).encode())


def store_run(
    reports: Path, info: RunInfo, files: Mapping[str, bytes], folder: Path | None = None
) -> Path:
    """Writes a run's files. A new folder appears whole, or not at all."""
    if folder is None:
        name = info.id
        if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):  # it must stay inside reports
            name = run_id(info.started, blake2b(ascii(name).encode(), digest_size=4).hexdigest())
        folder = reports / "runs" / name
    draft = folder if folder.exists() else folder.with_name(f".{folder.name}")
    with writing(folder):
        draft.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            replace_file(draft / name, content)
        write_info(draft, info)
        return draft.rename(folder)


def read_info(folder: Path) -> RunInfo:
    path = folder / INFO
    try:
        record = json.loads(path.read_bytes())
        check_format(int(record["format"]), path)
        record["device"]["modes"] = list(record.get("modes", {}).items())
        record["device"]["versions"] = list(record["versions"].items())
        info = _INFO.validate_python(record)
        _THRESHOLDS.validate_python(info.settings.get("thresholds", {}))
        return info
    except OSError as error:
        cause = str(error.strerror)
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        if isinstance(error, ValidationError):
            cause = "; ".join(f"{(error.title, *o['loc'])[-1]}: {o['msg']}" for o in error.errors())
    raise DamagedRun(damaged(path, cause))


def damaged(path: Path, cause: str) -> str:
    return f"{path} is damaged ({cause}). Restore it, or delete its folder."


def to_record(result: Result) -> dict[str, Any]:
    """A line of results.jsonl: builtin types alone, with the timing's fields at the top."""
    record: dict[str, Any] = _RESULT.dump_python(result, mode="json")
    return record | (record.pop("timing") or {"time_us": None})


def from_record(record: dict[str, Any]) -> Result:
    """Raises ValueError if it is damaged. An imported time has no interval."""
    time_us = record.get("time_us")
    timing = {"low_us": time_us, "high_us": time_us, "samples": 0} | record
    return _RESULT.validate_python(record | {"timing": None if time_us is None else timing})


def work_of(record: dict[str, Any]) -> Work | None:
    """None too if it is damaged, or from another release that kept other things."""
    try:
        return _WORK.validate_python(record["work"]) if record.get("work") else None
    except ValidationError:
        return None


def read_records(path: Path) -> Iterator[dict[str, Any] | None]:
    """The lines of a results file, with None for each that is not a result."""
    types = list(_REQUIRED.values())
    for record in read_lines(path):
        sound = record is not None and [*map(type, map(record.get, _REQUIRED))] == types
        yield record if record and sound and record["outcome"] in _OUTCOMES else None


def read_results(folder: Path) -> Iterator[dict[str, Any] | None]:
    """As `read_records`, but a case that failed when it was measured again has failed."""
    again = filter(None, read_records(folder / REMEASUREMENTS))
    failed = {(one["op"], one["case"]): one for one in again if one["outcome"] == "failed"}
    for record in read_records(folder / RESULTS):
        yield record and failed.get((record["op"], record["case"]), record)


def read_run(folder: Path) -> StoredRun:
    info = read_info(folder)
    results = []
    for record in filter(None, read_results(folder)):
        with suppress(ValueError):  # one damaged line costs only itself
            results.append(from_record(record))
    return StoredRun(folder, info, tuple(results))
