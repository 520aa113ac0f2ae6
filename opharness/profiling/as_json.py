"""A profile as `opharness profile --json` gives it."""

from typing import Any

from opharness.profiling.call import Call
from opharness.profiling.card_call import CardCall
from opharness.profiling.launches import PIPES, Core, Launch


def as_json(call: Call | CardCall) -> dict[str, Any]:
    limit, pipe, saved_us, _ = call.limit
    moved = call.moved if isinstance(call, Call) else (None, None)
    shared = {
        "summary": call.sentence,
        "limit": limit,
        "pipe": pipe or None,
        "time_us": call.time_us,
        "bound_us": call.bound_us,
        "most_gain": saved_us / call.time_us,
        "bytes_read": moved[0],
        "bytes_written": moved[1],
        "least_bytes_read": call.least[0],
        "least_bytes_written": call.least[1],
    }
    rounded: dict[str, Any] = _rounded(
        shared | (_simulated(call) if isinstance(call, Call) else _on_a_card(call))
    )
    return rounded


def _simulated(call: Call) -> dict[str, Any]:
    return {
        "other_us": call.other_us,
        "pipes": {pipe: _times(*times) for pipe, times in call.pipes.items()},
        "lines": [one._asdict() for one in call.lines],
        "advice": [vars(one) for one in call.advice],
        "kernels": [_launch(one) for one in call.launches],
    }


def _on_a_card(call: CardCall) -> dict[str, Any]:
    return {
        "pipes": {pipe: _times(busy_us, None) for pipe, busy_us in call.pipes.items()},
        "lines": [],
        "advice": [],
        "kernels": [vars(one) for one in call.kernels],
    }


def _launch(launch: Launch) -> dict[str, Any]:
    return {
        "name": launch.name,
        "place": launch.place,
        "blocks": launch.blocks,
        "time_us": launch.time_us,
        "launch_us": launch.fixed_us,
        "cores_us": launch.cores_us,
        "memory_us": launch.memory_us,
        "buffer_use": {
            memory: {"bytes": used, "room": room}
            for memory, (used, room) in launch.buffer_use.items()
        },
        "buffers": [
            {"place": one.place, "memory": one.memory, "count": one.count, "bytes": one.bytes}
            for one in launch.buffers
        ],
        "cores": [
            _core(launch.core_name(at), one) for at, one in enumerate(launch.cores) if one.blocks
        ],
    }


def _core(name: str, core: Core) -> dict[str, Any]:
    times = zip(PIPES, core.busy_us, core.stalled_us, strict=True)
    pipes = {pipe: _times(busy_us, stalled_us) for pipe, busy_us, stalled_us in times if busy_us}
    return {"name": name, "blocks": core.blocks, "end_us": core.end_us, "pipes": pipes}


def _times(busy_us: float, stalled_us: float | None) -> dict[str, float | None]:
    return {"busy_us": busy_us, "stalled_us": stalled_us}


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return round(value, 4) if isinstance(value, float) else value
