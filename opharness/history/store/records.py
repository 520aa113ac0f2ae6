"""A run folder: run.json, results.jsonl and remeasurements.jsonl."""

import json
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime, timezone
from hashlib import blake2b
from pathlib import Path
from typing import Any, Literal

from opharness.errors import UserError
from opharness.history.store.files import FORMAT, check_format, read_lines, replace_file, writing
from opharness.history.store.result_lines import from_record
from opharness.results import DeviceInfo, Result

INFO = "run.json"
RESULTS = "results.jsonl"
REMEASUREMENTS = "remeasurements.jsonl"
DEFAULT_THRESHOLD = 0.05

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


class DamagedRun(UserError):
    """A run.json that cannot be read. The rest of the history goes on without its run."""


@dataclass(frozen=True)
class Part:
    """One shard of a joined night."""

    id: str
    index: int
    status: RunStatus


@dataclass(frozen=True)
class RunInfo:
    id: str
    started: datetime
    device: DeviceInfo
    status: RunStatus = "running"  # a killed run stays so
    commit: str | None = None
    dirty: bool = False
    host: str = ""
    opharness: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    ops: tuple[str, ...] = ()  # all that existed, whether run or not
    partial: bool = False
    shard: tuple[int, int] | None = None  # (I, N), counted from 1
    parts: tuple[Part, ...] = ()
    part_count: int = 0  # the N of a joined night
    imported_from: str | None = None  # the name of a CSV

    @property
    def whole(self) -> bool:
        """Whether what this run lacks is really gone."""
        one_share = self.shard is not None and self.shard[1] > 1
        return self.status == "complete" and not self.partial and not one_share

    def threshold(self, op: str) -> float:
        return float(self.settings.get("thresholds", {}).get(op, DEFAULT_THRESHOLD))

    def to_record(self) -> dict[str, Any]:
        record = {"format": FORMAT, **asdict(self), "started": self.started.isoformat()}
        record["versions"] = dict(record["device"].pop("versions"))
        return record | {"chip": self.device.name, "simulated": self.device.simulated}

    @staticmethod
    def from_record(record: dict[str, Any]) -> "RunInfo":
        started = datetime.fromisoformat(record["started"].replace("Z", "+00:00"))
        device = _known(DeviceInfo, record["device"])
        device["versions"] = tuple(record["versions"].items())
        nested: dict[str, Any] = {
            "id": str(record["id"]),
            "started": started.replace(tzinfo=started.tzinfo or timezone.utc),
            "device": DeviceInfo(**device),
            "settings": dict(record.get("settings", {})),
            "ops": tuple(record.get("ops", ())),
            "shard": tuple(record["shard"]) if record.get("shard") else None,
            "parts": tuple(Part(**_known(Part, part)) for part in record.get("parts", ())),
        }
        return RunInfo(**_known(RunInfo, record) | nested)


@dataclass(frozen=True)
class StoredRun:
    path: Path
    info: RunInfo
    results: tuple[Result, ...]


def run_id(started: datetime, tag: str) -> str:
    """Sorts by time."""
    return f"{started.astimezone(timezone.utc):%Y%m%d-%H%M%S}-{tag}"


def write_info(folder: Path, info: RunInfo) -> None:
    replace_file(folder / INFO, json.dumps(info.to_record(), indent=2, default=str).encode())


def store_run(
    reports: Path, info: RunInfo, files: Mapping[str, bytes], folder: Path | None = None
) -> Path:
    """Writes a run that was made elsewhere. It counts once run.json, written last, is there."""
    if folder is None:
        name = info.id
        if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):  # it must stay inside reports
            name = run_id(info.started, blake2b(ascii(name).encode(), digest_size=4).hexdigest())
        folder = reports / "runs" / name
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        replace_file(folder / name, content)
    write_info(folder, info)
    return folder


def read_info(folder: Path) -> RunInfo:
    path = folder / INFO
    try:
        record = json.loads(path.read_bytes())
        check_format(int(record["format"]), path)
        return RunInfo.from_record(record)
    except OSError as error:
        raise DamagedRun(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise DamagedRun(f"{path} is damaged ({cause}). Restore it, or remove the run.") from None


def read_records(path: Path) -> Iterator[dict[str, Any] | None]:
    """The lines of a results file, with None for each that is not a result."""
    types = list(_REQUIRED.values())
    for record in read_lines(path):
        sound = record is not None and [*map(type, map(record.get, _REQUIRED))] == types
        yield record if sound else None


def read_run(folder: Path) -> StoredRun:
    info = read_info(folder)
    results = []
    for record in filter(None, read_records(folder / RESULTS)):
        with suppress(ValueError):  # one damaged line costs only itself
            results.append(from_record(record))
    return StoredRun(folder, info, tuple(results))


def run_folders(reports: Path) -> list[Path]:
    folders = (path.parent for path in (reports / "runs").glob(f"*/{INFO}"))
    return sorted(folder for folder in folders if not folder.name.startswith("."))


def find_run(reports: Path, name: str | Path = "latest") -> Path:
    """The folder of a run given by path, id, the start of an id, `latest` or `previous`."""
    name = str(name)
    if name not in ("latest", "previous") and (Path(name) / INFO).is_file():
        return Path(name).resolve()
    folders = [folder.resolve() for folder in run_folders(reports)]
    if not folders:
        raise UserError(f"There is no run in {reports}. Run `pytest --opharness` first.")
    if name in ("latest", "previous"):
        pointed = (reports / "latest").resolve()
        latest = pointed if pointed in folders else folders[-1]
        if name == "latest":
            return latest
        starts = {}
        for folder in folders:
            with suppress(DamagedRun):
                starts[folder] = read_info(folder).started
        limit = read_info(latest).started
        if earlier := [folder for folder, started in starts.items() if started < limit]:
            return max(earlier, key=starts.__getitem__)
        raise UserError(f"There is no run before {latest.name} in {reports}.")
    matches = [folder for folder in folders if folder.name == name] or [
        folder for folder in folders if folder.name.startswith(name)
    ]
    if len(matches) == 1:
        return matches[0]
    problem = "fits several runs" if matches else "is not a run folder or a run's id"
    newest = ", ".join(folder.name for folder in (matches or folders)[-3:])
    raise UserError(f"{name!r} {problem} in {reports}. The newest are {newest}.")


def check_baseline(path: Path) -> Path:
    """The baseline's real folder, since `latest` moves when the run ends."""
    if not (path / INFO).is_file():
        raise UserError(
            f"The baseline {path} is not a run folder: it has no {INFO}. "
            "Name a folder under reports/runs/, or reports/latest."
        )
    read_info(path)
    return path.resolve()


def point_latest(reports: Path, folder: Path) -> None:
    latest, draft = reports / "latest", reports / f".latest.{secrets.token_hex(4)}"
    with writing(latest):
        if latest.is_dir() and not latest.is_symlink():
            # Archives and CI caches turn the link into a copy. It is the user's, so it is kept.
            latest.rename(reports / f"latest.copy-{secrets.token_hex(4)}")
        draft.symlink_to(Path("runs", folder.name))
        draft.replace(latest)


def _known(cls: type, record: dict[str, Any]) -> dict[str, Any]:
    return {each.name: record[each.name] for each in fields(cls) if each.name in record}
