"""Joins the shards of one night into one run."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from hashlib import blake2b
from pathlib import Path
from typing import Any

from opharness.history.store.files import json_lines
from opharness.history.store.records import (
    REMEASUREMENTS,
    RESULTS,
    Part,
    RunInfo,
    read_records,
    run_id,
    store_run,
)

_NIGHT = timedelta(hours=20)  # room for a queue, but short of the next night


def join_shard(
    reports: Path, folder: Path, shard: RunInfo, runs: Mapping[Path, RunInfo]
) -> tuple[Path, RunInfo] | None:
    """Adds a shard to its night among `runs`, or begins one. None if there is nothing to add."""
    assert shard.shard is not None
    index, count = shard.shard
    part = Part(shard.id, index, shard.status)
    homes = [path for path, run in runs.items() if shard.id in (each.id for each in run.parts)]
    if homes and part in runs[homes[0]].parts and part.status != "running":
        return None
    homes = homes or [path for path, run in runs.items() if _has_room(run, shard, index, count)]
    home = min(homes, key=lambda path: abs(runs[path].started - shard.started), default=None)
    tag = blake2b(shard.id.encode(errors="replace"), digest_size=3).hexdigest()
    new = replace(shard, id=run_id(shard.started, f"night-{tag}"), shard=None, part_count=count)
    night = runs[home] if home else new

    fresh = {_case(record): record for record in _records(folder, RESULTS)}
    results = {_case(record): record for record in _records(home, RESULTS)}
    if part in night.parts and fresh.items() <= results.items():
        return None
    again = [record for record in _records(home, REMEASUREMENTS) if _case(record) not in fresh]
    parts = (*(each for each in night.parts if each.id != shard.id), part)
    done = {each.index for each in parts if each.status == "complete"}
    thresholds = night.settings.get("thresholds", {}) | shard.settings.get("thresholds", {})
    night = replace(
        night,
        status="complete" if len(done) == count else "interrupted",
        parts=parts,
        partial=night.partial or shard.partial,
        dirty=night.dirty or shard.dirty,
        ops=tuple(sorted({*night.ops, *shard.ops})),
        settings=night.settings | {"thresholds": thresholds},
    )
    files = {
        RESULTS: json_lines((results | fresh).values()),
        REMEASUREMENTS: json_lines([*again, *_records(folder, REMEASUREMENTS)]),
    }
    return store_run(reports, night, files, home), night


def _has_room(night: RunInfo, shard: RunInfo, index: int, count: int) -> bool:
    """A shard that is there already marks another night, unless it failed and this is its retry."""
    return (
        night.part_count == count
        and _identity(night) == _identity(shard)
        and abs(night.started - shard.started) < _NIGHT
        and not any(part.index == index and part.status == "complete" for part in night.parts)
    )


def _identity(run: RunInfo) -> tuple[object, ...]:
    return run.commit, run.device.name, run.device.clock, run.settings.get("sweep")


def _records(folder: Path | None, name: str) -> list[dict[str, Any]]:
    return list(filter(None, read_records(folder / name))) if folder else []


def _case(record: dict[str, Any]) -> tuple[str, str]:
    return record["op"], record["case"]
