"""Which plots a report gets. Their number is bounded, so that its time and size are."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from opharness.history.trends import Trend, trend
from opharness.report.contents import Contents, caveat

if TYPE_CHECKING:
    from opharness.report.plots import Plot

_ALLOWANCE_ROWS = 2  # in each of two plots, for each plot that other kinds may have


class Plots(NamedTuple):
    shown: Sequence["Plot"] = ()
    left_out: int = 0


class Gallery(NamedTuple):
    block_dim: Plots = Plots()
    throughput: Plots = Plots()
    allowance: Plots = Plots()
    trends: Plots = Plots()
    bounds: Plots = Plots()


def draw(contents: Contents, most: int) -> Gallery:
    """At most `most` plots of each kind, worst first."""
    timings = contents.timings[contents.timings["time_us"] > 0]
    swept = timings[timings["choices"] > 1]
    sized = timings[timings["fastest"] & (timings["bytes_moved"] > 0)]
    judged = contents.results[contents.results["allowance_used"] >= 0]
    trends = _trends(contents, most)
    if swept.empty and sized.empty and judged.empty and not trends:
        return Gallery()

    from opharness.report import canvas, kernel_plots, plots  # matplotlib is slow to import

    def each_op(rows: pd.DataFrame, plot: Callable[[str, pd.DataFrame, str], "Plot"]) -> Plots:
        present = set(rows["op"])
        ops = [each.op for each in contents.verdict.ops if each.op in present]  # worst first
        shown = [plot(op, rows[rows["op"] == op], contents.caveat) for op in ops[:most]]
        return Plots(shown, len(present) - len(shown))

    def largest_pipes(op: str, rows: pd.DataFrame, caveat: str) -> "Plot":
        row = rows.sort_values(["elements", "time_us"]).iloc[-1]
        return kernel_plots.pipes(op, row["case"], row["time_us"], row["work"], caveat)

    def bounds() -> Plots:
        pipes = each_op(timings[timings["work"].notna()], largest_pipes)
        placed = kernel_plots.with_roofline_places(timings[timings["ships"]])
        roof = [] if placed.empty else [kernel_plots.roofline(placed, contents.caveat)]
        return Plots([*roof, *pipes.shown], pipes.left_out)

    worst = judged.groupby(["op", "dtype"])["allowance_used"].max()
    pairs = list(worst.sort_values(ascending=False, kind="stable").index)
    half = min(_ALLOWANCE_ROWS * most, (len(pairs) + 1) // 2)
    parts = [part for part in (pairs[:half], pairs[half : 2 * half]) if part]
    simulated = contents.info.device.simulated
    with canvas.styled():
        return Gallery(
            each_op(swept, plots.time_by_block_dim),
            each_op(sized, plots.throughput_by_size),
            Plots(
                [plots.allowance(judged, part, "simulated" * simulated) for part in parts],
                len(pairs) - sum(map(len, parts)),
            ),
            Plots(
                [plots.trend(each, caveat(simulated, each.key.clock)) for each in trends],
                len(contents.verdict.series) - len(trends),
            ),
            bounds(),
        )


def _trends(contents: Contents, most: int) -> list[Trend]:
    """An op's cases move together, so a few speak for it. One point makes no trend."""
    turns: Counter[tuple[str, str | None]] = Counter()
    share = max(2, most // 3 // max(1, contents.timings["op"].nunique()))
    chosen = []
    for key, status in contents.verdict.series:  # most telling first
        turns[key.op, status] += 1
        if turns[key.op, status] <= share:
            chosen.append((key, status))
    trends = (trend(contents.verdict.timeline, key, status) for key, status in chosen[:most])
    return [each for each in trends if len(each.dates) > 1]
