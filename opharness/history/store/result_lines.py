"""A Result as a line of results.jsonl, which has the timing's fields at the top."""

from typing import Any

from pydantic import TypeAdapter

from opharness.results import Result

_RESULT = TypeAdapter(Result)


def to_record(result: Result) -> dict[str, Any]:
    """In builtin types alone, so that xdist can carry it."""
    record: dict[str, Any] = _RESULT.dump_python(result, mode="json")
    return record | (record.pop("timing") or {"time_us": None})


def from_record(record: dict[str, Any]) -> Result:
    """Raises ValueError if it is damaged. An imported time has no interval."""
    time_us = record.get("time_us")
    timing = {"low_us": time_us, "high_us": time_us, "samples": 0} | record
    return _RESULT.validate_python(record | {"timing": None if time_us is None else timing})
