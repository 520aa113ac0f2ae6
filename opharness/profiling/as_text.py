"""A profile for the terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import wrap

from opharness.profiling.call import Call
from opharness.profiling.card_call import CardCall
from opharness.profiling.launches import PIPE_NAMES, PIPES, Core, Launch
from opharness.wording import aligned, duration, size

_WIDTH = 100
_BAR = 30
_MOST_LINES = 8
_WORTH_A_LINE = 0.02  # of the hottest one's time
_MOST_KERNELS = 4
_MOST_CORE_ROWS = 6


def as_text(call: Call | CardCall) -> Iterator[str]:
    yield from wrap(call.sentence, _WIDTH)
    yield f"It takes {duration(call.time_us)}{_over(call.time_us, call.bound_us)}."
    yield from _simulated(call) if isinstance(call, Call) else _on_a_card(call)


def _over(time_us: float, bound_us: float) -> str:
    if not bound_us:
        return ""
    ratio = time_us / bound_us
    how_far = f"{ratio - 1:.0%} above" if ratio < 2 else f"{ratio:,.{int(ratio < 10)}f} times"
    return f", {how_far} its bound of {duration(bound_us)}"


def _simulated(call: Call) -> Iterator[str]:
    if call.other_us:
        yield f"Of that, {duration(call.other_us)} is in ATen ops and copies, not profiled here."
    yield from (
        ("", "Advice") if call.advice else ("", "No advice: no pattern that plainly costs time.")
    )
    for one in call.advice:
        yield f"  {one.place}  saves up to {duration(one.saves_us)}"
        yield from wrap(one.text, _WIDTH, initial_indent="    ", subsequent_indent="    ")

    traffic = zip(("read", "written"), map(size, call.moved), map(size, call.least), strict=True)
    yield from _table(("Global memory", "bytes", "least"), [*traffic], right=(1, 2))
    pipes = [
        (_pipe(pipe), duration(busy), duration(stalled), _bar(busy, stalled, call.time_us))
        for pipe, (busy, stalled) in call.pipes.items()
    ]
    yield from _table(
        ("Pipe, on a working core", "busy", "stalled", "# busy, . stalled"), pipes, (1, 2)
    )
    lines = [
        (
            one.place,
            one.api,
            one.pipe,
            duration(one.busy_us),
            f"{one.calls:,}",
            size(moved) * bool(moved),
        )
        for one in call.lines[:_MOST_LINES]
        if one.busy_us >= _WORTH_A_LINE * call.lines[0].busy_us
        for moved in [one.read + one.written]
    ]
    yield from _table(("Hottest lines", "", "pipe", "busy", "calls", "bytes"), lines, (3, 4, 5))

    by_name = defaultdict(list)
    for launch in call.launches:
        by_name[launch.name].append(launch)
    kernels = sorted(by_name.values(), key=lambda own: -sum(one.time_us for one in own))
    for own in kernels[:_MOST_KERNELS]:
        yield from _kernel(max(own, key=lambda one: one.time_us), len(own))
    if left := kernels[_MOST_KERNELS:]:
        yield f"\n--json also has {', '.join(own[0].name for own in left)}."


def _kernel(launch: Launch, count: int) -> Iterator[str]:
    longest = f", the longest of {count:,} launches" * (count > 1)
    yield f"\n{launch.name}<<<{launch.blocks}>>> at {launch.place}{longest}"
    yield (
        f"  {duration(launch.time_us)}: {duration(launch.fixed_us)} to launch, and then "
        f"{duration(launch.cores_us)} on the cores beside {duration(launch.memory_us)} of traffic"
    )
    for memory, (used, room) in launch.buffer_use.items():
        yield f"  uses {size(used)} of the {size(room)} in {memory} ({used / room:.0%})"
    pipes = [at for at in range(len(PIPES)) if any(one.busy_us[at] for one in launch.cores)]
    groups = defaultdict(list)
    for at, core in enumerate(launch.cores):
        groups[_core_cells(core, pipes)].append(at)
    ordered = sorted(groups.items(), key=lambda one: -launch.cores[one[1][0]].end_us)
    rows = [(_core_names(launch, places), *cells) for cells, places in ordered]
    if len(rows) > _MOST_CORE_ROWS:  # the slowest, and the quickest
        rows[_MOST_CORE_ROWS - 2 : -1] = [("… --json has all",)]
    heading = ("Core", "ends", *(f"{PIPES[at]} busy/stalled" for at in pipes))
    yield from (f"  {one}" for one in aligned([heading, *rows], right=range(1, len(heading))))


def _core_cells(core: Core, pipes: Sequence[int]) -> tuple[str, ...]:
    if not core.blocks:
        return ("idle",)
    return duration(core.end_us), *(
        f"{core.busy_us[at]:.3g}/{core.stalled_us[at]:.3g}" for at in pipes
    )


def _core_names(launch: Launch, places: Sequence[int]) -> str:
    first = launch.core_name(places[0])
    return f"{first} and {len(places) - 1} more" if places[1:] else first


def _on_a_card(call: CardCall) -> Iterator[str]:
    pipes = [
        (_pipe(pipe), duration(busy_us), _bar(busy_us, 0, call.time_us))
        for pipe, busy_us in call.pipes.items()
    ]
    yield from _table(("Pipe", "busy", ""), pipes, right=(1,))
    kernels = [
        (one.name, one.core, str(one.blocks or ""), f"{one.launches:g}", duration(one.time_us))
        for one in sorted(call.kernels, key=lambda one: -one.time_us)
    ]
    yield from _table(("Kernel", "core", "blockDim", "launches", "time"), kernels, (2, 3, 4))
    yield f"\nIt must read {size(call.least[0])} and write {size(call.least[1])}."
    yield "For its real traffic, its source lines and advice, add --device sim."


def _table(
    heading: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[int]
) -> list[str]:
    indented = ((f"  {first}", *rest) for first, *rest in rows)
    return ["", *aligned([heading, *indented], right)] if rows else []


def _pipe(pipe: str) -> str:
    return f"{pipe} ({PIPE_NAMES[pipe.split()[-1]]})"


def _bar(busy_us: float, stalled_us: float, whole_us: float) -> str:
    busy, both = (round(_BAR * one / whole_us) for one in (busy_us, busy_us + stalled_us))
    return f"|{'#' * busy + '.' * (both - busy):{_BAR}}|"
