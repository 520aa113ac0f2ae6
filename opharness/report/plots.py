"""One function a kind of plot. Each returns a Plot that is ready for the page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from opharness.history.trends import Trend
from opharness.report import canvas
from opharness.report.canvas import AMBER, COLOURS, GREEN, INK, LINE_IN, MUTED, RED
from opharness.wording import bandwidth, counted, duration, flop_rate, shortened, size

_MOST_MARKS = 4


@dataclass(frozen=True)
class Plot:
    title: str
    subtitle: str
    svg: Markup
    status: str | None = None


def time_by_block_dim(op: str, rows: pd.DataFrame, caveat: str) -> Plot:
    """A line for each size and dtype, the largest first, with its fastest blockDim ringed."""
    by_size = rows.sort_values(["elements", "blocks"], ascending=[False, True], kind="stable")
    lines = list(by_size.groupby(["size", "dtype"], sort=False))
    shown = [line for _, line in lines[: len(COLOURS)]]
    axes = canvas.new_axes(caveat, below_in=LINE_IN * (3 + (len(shown) + 1) // 2))
    handles = []
    for group, colour in zip(shown, COLOURS, strict=False):
        line = group[group["blocks"] > 0]
        for own_us in group.loc[group["blocks"].isna(), "time_us"]:
            axes.axhline(own_us, color=colour, linestyle=":", linewidth=1)
        blocks, time_us = line["blocks"].to_numpy(), line["time_us"].to_numpy()
        handles += axes.plot(blocks, time_us, "o-", color=colour)
        _band(axes, blocks, line["low_us"].to_numpy(), line["high_us"].to_numpy(), colour)
        best = time_us.argmin()
        axes.plot(blocks[best], time_us[best], "o", ms=8, mfc="none", mew=1, color=colour)
    drawn = pd.concat(shown)
    axes.set_xscale("log")
    ticks = _spaced(sorted(set(drawn["blocks"].dropna())))
    axes.set_xticks(ticks, [f"{tick:.0f}" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel("blockDim")
    canvas.label_values(axes, duration, _span(drawn["time_us"]))
    labels = [f"{line['dtype'].iloc[0]}, {line['size'].iloc[0]}" for line in shown]
    canvas.legend(axes, handles, [shortened(label, 44) for label in labels])
    subtitle = "The fastest blockDim is ringed"
    if drawn["blocks"].isna().any():
        subtitle += "; dotted is the op's own choice"
    if len(lines) > len(shown):
        subtitle += f". The {len(shown)} largest of {len(lines):,} sizes and dtypes"
    return Plot(op, subtitle, canvas.as_svg(axes))


def throughput_by_size(op: str, rows: pd.DataFrame, caveat: str) -> Plot:
    """FLOP/s where the suite gives a formula, else bandwidth."""
    text: Callable[[float], str]
    if (rows["flops_per_s"] > 0).all():
        rate, peak, name, text = "flops_per_s", "peak_flops_per_s", "Compute", flop_rate
    else:
        rate, peak, name, text = "bytes_per_s", "peak_bytes_per_s", "Bandwidth", bandwidth
    lines = list(rows.sort_values("bytes_moved").groupby("dtype"))[: len(COLOURS) - 1]
    axes = canvas.new_axes(caveat, below_in=LINE_IN * (4 + len(lines) // 2), left_in=0.85)
    handles, labels = [], [shortened(str(dtype), 44) for dtype, _ in lines]
    for (_, line), colour in zip(lines, COLOURS, strict=False):
        handles += axes.plot(line["bytes_moved"], line[rate], "o-", color=colour)
    low, high = _span(rows[rate])
    if (ceiling := rows[peak].max()) > 0:
        handles.append(axes.axhline(ceiling, color=MUTED, linestyle="--", linewidth=1))
        labels.append(f"measured peak, {text(ceiling)}")
        high = max(high, ceiling)
    canvas.label_values(axes, text, (low, high))
    sizes = sorted(set(rows["bytes_moved"]))
    axes.set_xscale("log")
    axes.set_xlim(sizes[0] / 1.5, sizes[-1] * 1.5)
    ticks = _spaced(sizes, room=7)
    axes.set_xticks(ticks, [size(tick) for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel("bytes read and written by one call")
    canvas.legend(axes, handles, labels)
    return Plot(op, f"{name}, at each size's best blockDim", canvas.as_svg(axes))


def allowance(rows: pd.DataFrame, labels: Sequence[tuple[str, str]], caveat: str) -> Plot:
    """A row for each (op, dtype), with a tick for each share of the allowance that a case used."""
    over = 1.15  # where all that is over the limit is drawn
    axes = canvas.new_axes(
        caveat, below_in=LINE_IN * 2, height_in=0.2 * len(labels) + 0.1, left_in=2.3
    )
    used = {key: group.to_numpy() for key, group in rows.groupby(["op", "dtype"])["allowance_used"]}
    for row, key in enumerate(labels):
        shares = np.unique(np.where(used[key] > 1, over, used[key]).round(2))
        colour = RED if shares[-1] > 1 else AMBER if shares[-1] > 0.8 else COLOURS[0]
        axes.barh(row, shares[-1], height=0.62, color=colour, alpha=0.18)
        axes.plot(shares, np.full(len(shares), row), "|", ms=8, color=colour)
    names = [f"{shortened(op, 28)}, {shortened(dtype, 10)}" for op, dtype in labels]
    axes.set_yticks(range(len(labels)), names)
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1, over], ["0", "25%", "50%", "75%", "limit", "over"])
    axes.set(xlim=(-0.02, over + 0.04), ylim=(len(labels) - 0.4, -0.6))
    axes.grid(False, axis="y")
    axes.tick_params(axis="y", labelcolor=INK)
    axes.axvline(1, color=INK, linewidth=0.8)
    return Plot("", "", canvas.as_svg(axes))


def trend(series: Trend, caveat: str) -> Plot:
    axes = canvas.new_axes(caveat, below_in=LINE_IN * 4, height_in=1.7)
    rule = series.key.rule
    x = np.arange(len(series.dates))  # on a calendar, runs minutes apart would pile up
    marker = "o" if len(x) <= 90 else ""
    handles = axes.plot(x, series.time_us, marker=marker, ms=3, lw=0.9, color=COLOURS[0])
    _band(axes, x, series.low_us, series.high_us, COLOURS[0])
    for before, part in zip((None, *series.segments), series.segments, strict=False):
        axes.plot(
            [part.start, part.stop - 1],
            np.exp([part.level] * 2) - rule.slack,
            color=INK,
            lw=1.1,
            zorder=3,
        )
        if before:
            axes.axvline(part.start - 0.5, color=RED if part.level > before.level else GREEN, lw=1)
    banded = (series.high_us > series.low_us).any()
    labels = ["median and its 95% interval" if banded else "median", "level between change points"]
    handles.append(Line2D([], [], color=INK, linewidth=1.1))
    if (paired := ~np.isnan(series.old_code_us)).any():
        handles += axes.plot(
            x[paired], series.old_code_us[paired], "x", ms=4, color=AMBER, zorder=4
        )
        labels.append("the old commit, timed that night")
    if series.reference_us is not None:
        axes.axhline(series.reference_us, color=MUTED, linestyle="--", linewidth=0.8)
    low, high = _span(np.append(series.time_us, series.old_code_us[paired]))
    high = high or 1
    margin = max(0.12 * (high - low), 0.04 * high)  # so that a steady series looks steady
    axes.set_ylim(max(low - margin, low / 2) or -margin, high + 2 * margin)
    canvas.label_values(axes, rule.text, (low, high))
    _mark(axes, series)
    ticks = x[:: -((len(x) + 4) // 5)]
    days = {series.dates[tick].date() for tick in ticks}
    form = "%b %d" if len(days) == len(ticks) else "%H:%M:%S" if len(days) == 1 else "%b %d %H:%M"
    axes.set_xticks(ticks, [series.dates[tick].strftime(form) for tick in ticks])
    axes.set_xlim(-0.08 * x[-1], 1.08 * x[-1])
    canvas.legend(axes, handles, labels)
    first, last = (f"{date:%Y-%m-%d}" for date in (series.dates[0], series.dates[-1]))
    span = f"on {last}" if first == last else f"from {first} to {last}"
    of = f"{rule.noun.capitalize()} of " * (series.key.metric != "time")
    subtitle = f"{of}{series.key.case}, {counted(len(x), 'run')} {span}"
    return Plot(series.key.op, subtitle, canvas.as_svg(axes), series.status)


def _mark(axes: Axes, series: Trend) -> None:
    """Names the latest commits, version changes and acceptances, each on a line of its own."""
    for line, mark in enumerate(series.marks[-_MOST_MARKS:]):
        at = min(mark.index, len(series.dates) - 1) - 0.5
        on_right = at > (len(series.dates) - 1) / 2
        text = mark.text if mark.text.startswith(mark.kind) else f"{mark.kind} {mark.text}"
        axes.axvline(at, color=MUTED, linestyle=":", linewidth=0.8, zorder=1)
        axes.annotate(
            shortened(text, 36),
            (at, 1),
            (-4 if on_right else 4, -2 - 9 * line),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="right" if on_right else "left",
            va="top",
            size=7,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5},
        )


def _band(axes: Axes, x: Any, low: Any, high: Any, colour: str) -> None:
    if (high > low).any():
        axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)


def _span(values: Any) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def _spaced(values: Sequence[float], room: int = 18) -> list[float]:
    """Those of some sorted values whose labels fit side by side on a logarithmic axis."""
    least_ratio = (values[-1] / values[0]) ** (1 / room)
    kept = [values[0]]
    for value in values[1:]:
        if value >= kept[-1] * least_ratio:
            kept.append(value)
    return kept
