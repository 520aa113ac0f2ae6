"""Joins the shards of one night into one run."""

from collections.abc import Mapping, Set
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

from opharness.check_table import OF_THE_OP
from opharness.history.store.digest import digest
from opharness.history.store.files import json_lines
from opharness.history.store.records import (
    NIGHT,
    NO_DEVICE,
    REMEASUREMENTS,
    RESULTS,
    Part,
    RunInfo,
    read_records,
    run_id,
    store_run,
)


def join_shard(
    reports: Path, folder: Path, shard: RunInfo, runs: Mapping[Path, RunInfo], retried: Set[Path]
) -> tuple[Path, RunInfo] | None:
    """Adds a shard to its night among `runs`, or begins one. None if there is nothing to add.

    Any shard of a `retried` night may come again, since CI may rerun all its jobs.
    """
    assert shard.shard is not None
    index, count = shard.shard
    homes = [path for path, run in runs.items() if shard.id in (each.id for each in run.parts)]
    tries = [each for home in homes for each in runs[home].parts if each.index == index]
    if tries and (tries[-1].id != shard.id or _is_done(tries[-1])):
        return None
    errors = (*shard.errors, *digest(folder).header.faults(folder))
    part = Part(shard.id, index, shard.status, shard.planned, errors)
    homes = homes or [
        path
        for path, run in runs.items()
        if _is_of(run, shard, count)
        and (path in retried or not any(one.index == index and _is_done(one) for one in run.parts))
    ]
    home = min(homes, key=lambda path: abs(runs[path].started - shard.started), default=None)
    tag = blake2b(shard.id.encode(errors="replace"), digest_size=3).hexdigest()
    new = replace(shard, id=run_id(shard.started, f"night-{tag}"), shard=None, part_count=count)
    night = runs[home] if home else new

    fresh = {_case(one): one | {"shard": index} for one in _records(folder, RESULTS)}
    results = {_case(one): one for one in _records(home, RESULTS)}
    again = _records(home, REMEASUREMENTS)
    if part in night.parts and fresh.keys() <= results.keys():
        return None
    if shard.has_code_of(night):  # a retry does not make a wrong answer right
        fresh |= {_case(one): one for one in (*results.values(), *again) if is_wrong(one)}
    results = {case: one for case, one in results.items() if one.get("shard") != index}
    again = [one for one in again if _case(one) in results and _case(one) not in fresh]
    again += _records(folder, REMEASUREMENTS)
    parts = (*(each for each in night.parts if each.id != shard.id), part)
    night = replace(_with_shard(night, shard, parts), remeasured=len(again))
    files = {RESULTS: json_lines((results | fresh).values()), REMEASUREMENTS: json_lines(again)}
    return store_run(reports, night, files, home), night


def _with_shard(night: RunInfo, shard: RunInfo, parts: tuple[Part, ...]) -> RunInfo:
    standing = {each.index: each for each in parts}.values()  # each shard's last try
    complete = sum(each.status == "complete" for each in standing) == night.part_count
    opened = [run for run in (night, shard) if run.device != NO_DEVICE] or [night]
    narrowed = [set(run.whole_ops) for run in opened if run.partial]
    settings = night.settings | {
        "thresholds": night.settings.get("thresholds", {}) | shard.settings.get("thresholds", {}),
        **{name: True for name in ("gate", "strict") if shard.settings.get(name)},
    }
    errors = (error for each in standing for error in each.errors)
    return replace(
        night,
        device=opened[0].device,
        status="complete" if complete else "interrupted",
        parts=parts,
        planned=sum(each.planned or 0 for each in standing),
        errors=tuple(dict.fromkeys(errors)),
        partial=bool(narrowed),
        whole_ops=tuple(sorted(set.intersection(*narrowed))) if narrowed else (),
        every_op=all(run.every_op or not run.partial for run in opened),
        dirty=night.dirty or shard.dirty,
        ops=tuple(sorted({*night.ops, *shard.ops})),
        inferred=tuple(sorted({*night.inferred, *shard.inferred})),
        uncovered=tuple(sorted({*night.uncovered, *shard.uncovered})),
        settings=settings,
    )


def _is_done(part: Part) -> bool:
    return part.status == "complete" and not part.errors


def is_wrong(record: dict[str, Any]) -> bool:
    errors = (one for one in record.get("findings") or () if one["severity"] == "error")
    return record["outcome"] == "failed" and any(one["check"] in OF_THE_OP for one in errors)


def _is_of(night: RunInfo, shard: RunInfo, count: int) -> bool:
    devices = {(run.device.name, run.device.clock) for run in (night, shard)}
    return (
        night.part_count == count
        and _identity(night) == _identity(shard)
        and (len(devices) == 1 or NO_DEVICE in (night.device, shard.device))
        and abs(night.started - shard.started) < NIGHT
    )


def _identity(run: RunInfo) -> tuple[object, ...]:
    return run.commit, run.settings.get("sweep"), run.settings.get("only")


def _records(folder: Path | None, name: str) -> list[dict[str, Any]]:
    return list(filter(None, read_records(folder / name))) if folder else []


def _case(record: dict[str, Any]) -> tuple[str, str]:
    return record["op"], record["case"]
