"""What bounds each op: its pipes, and its place under the roofline."""

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from opharness.profiling.launches import PIPE_NAMES
from opharness.report import canvas
from opharness.report.canvas import COLOURS, INK, LINE_IN, MUTED
from opharness.report.plots import Plot
from opharness.results import Work
from opharness.wording import duration, shortened

_STALLED = "#d5dae3"
_LIMITS = {"imbalance": "imbalance between cores", "launch": "the launch"}


def pipes(op: str, case: str, time_us: float, work: Work, caveat: str) -> Plot:
    """A bar for each pipe of an average working core, and one for the memory that all share."""
    rows = {f"{PIPE_NAMES[pipe]} ({pipe})": times for pipe, times in work.pipes.items()}
    rows["global memory"] = (work.memory_us, 0)
    axes = canvas.new_axes(caveat, LINE_IN * 4, height_in=0.24 * len(rows) + 0.1, left_in=1.25)
    busy, stalled = np.array([*rows.values()]).T
    colours = [*[COLOURS[0]] * len(work.pipes), COLOURS[2]]
    axes.barh(range(len(rows)), busy, height=0.62, color=colours)
    axes.barh(range(len(rows)), stalled, left=busy, height=0.62, color=_STALLED)
    lines = [
        axes.axvline(time_us, color=INK, linewidth=1),
        axes.axvline(work.bound_us, color=MUTED, linestyle="--", linewidth=1),
    ]
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlim=(0, time_us * 1.04), ylim=(len(rows) - 0.4, -0.6))
    axes.grid(False, axis="y")
    axes.tick_params(axis="y", labelcolor=INK)
    axes.xaxis.set_major_formatter(lambda value, _: duration(value))
    labels = [
        "busy",
        "stalled",
        f"the call, {duration(time_us)}",
        f"its bound, {duration(work.bound_us)}",
    ]
    canvas.legend(axes, [Patch(color=COLOURS[0]), Patch(color=_STALLED), *lines], labels)
    limit = (
        f"the {PIPE_NAMES[work.pipe]} pipe" if work.pipe else _LIMITS.get(work.limit, work.limit)
    )
    return Plot(op, f"{case} is bound by {limit}", canvas.as_svg(axes))


def with_roofline_places(rows: pd.DataFrame) -> pd.DataFrame:
    """Those whose time at either peak is known: from the simulator, or from the suite's `flops`."""
    works = rows["work"]
    by_formula = rows["flops"] / rows["peak_flops_per_s"] * 1e6
    by_tensors = rows["bytes_moved"] / rows["peak_bytes_per_s"] * 1e6
    compute = (
        works.map(lambda one: one.compute_us, na_action="ignore").astype(float).fillna(by_formula)
    )
    memory = (
        works.map(lambda one: one.memory_us, na_action="ignore").astype(float).fillna(by_tensors)
    )
    placed = rows.assign(intensity=compute / memory, reached=compute / rows["time_us"])
    return placed[(compute > 0) & (memory > 0)]


def roofline(rows: pd.DataFrame, caveat: str) -> Plot:
    """Both axes are shares of the chip's own peaks, so that all dtypes and pipes have one roof."""
    ops = list(rows.groupby("op")["time_us"].max().sort_values(ascending=False).index)
    shown = rows[rows["op"].isin(ops[: len(COLOURS)])]
    axes = canvas.new_axes(caveat, LINE_IN * (4 + (min(len(ops), len(COLOURS)) + 1) // 2), 2.3)
    low, high = min(shown["intensity"].min() / 2, 0.1), max(shown["intensity"].max() * 2, 10)
    axes.plot([low, 1, high], [low, 1, 1], color=INK, linewidth=1.2)
    handles: list[Line2D] = []
    for op, colour in zip(ops, COLOURS, strict=False):
        own = shown[shown["op"] == op]
        handles += axes.plot(own["intensity"], own["reached"], "o", ms=5, color=colour, alpha=0.8)
    axes.set(xscale="log", yscale="log", xlim=(low, high))
    axes.set_ylim(min(shown["reached"].min(), low) / 2, max(shown["reached"].max(), 1) * 1.6)
    axes.minorticks_off()
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.yaxis.set_major_formatter(lambda value, _: f"{value * 100:g}%")
    axes.set_xlabel("time to compute over time to move the bytes, both at peak")
    canvas.legend(axes, handles, [shortened(op, 44) for op in ops[: len(COLOURS)]])
    subtitle = (
        "The share of peak compute. Memory limits what is left of the bend, and the cores the rest."
    )
    if len(ops) > len(COLOURS):
        subtitle += f" The {len(COLOURS)} slowest of {len(ops):,} ops."
    return Plot("Roofline", subtitle, canvas.as_svg(axes))
