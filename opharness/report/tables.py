"""The report's tables, as text and sort keys. Nothing here knows HTML."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pandas as pd

from opharness.block_dims import Best
from opharness.git import short
from opharness.history import Verdict
from opharness.history.detection.pairs import Reading
from opharness.history.slowdowns import Paired, Slowdown
from opharness.history.store.digest import SeriesKey
from opharness.wording import bandwidth, duration, flop_rate, share, shortened, size

Tone = Literal["", "good", "bad", "warn", "quiet"]

MOST_ROWS = 2500
_UNCOMPARED = {"no_reference": "values not compared"}
_NOTES = {"noisy": "noisy", "launch_bound": "launch-bound", "escapes_stream": "escapes the stream"}
_OUTCOME_TONES: dict[str, Tone] = {  # most urgent first
    "failed": "bad",
    "not_run": "warn",
    "not_simulated": "warn",
    "xfailed": "warn",
    "skipped": "quiet",
    "unsupported": "quiet",
    "passed": "good",
}
_READINGS: dict[Reading, tuple[str, Tone]] = {
    "slower": ("slower", "bad"),
    "faster": ("faster", "good"),
    "unclear": ("too noisy to tell", "warn"),
    "same": ("within the threshold", ""),
}


class Cell(NamedTuple):
    text: str
    key: float | None = None  # to sort by, in place of the text
    tone: Tone = ""
    note: str = ""  # a second, smaller line


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    rows: Sequence[Sequence[Cell]]
    total: int  # rows before any were left out
    numeric: frozenset[str] = frozenset()

    @property
    def left_out(self) -> int:
        return self.total - len(self.rows)


def outcome_matrix(frame: pd.DataFrame) -> Table:
    """Op × dtype, failing ops first."""
    tallies: dict[str, dict[str, dict[str, int]]] = {}
    counts: Mapping[Any, int] = frame.groupby(["op", "dtype", "outcome"]).size().to_dict()
    for (op, dtype, outcome), number in counts.items():
        tallies.setdefault(op, {}).setdefault(dtype, {})[outcome] = number
    dtypes = sorted(set(frame["dtype"]))
    notes = frame["values"].map(_UNCOMPARED).dropna().groupby(frame["op"]).first()
    ops = sorted(tallies, key=lambda op: all("failed" not in one for one in tallies[op].values()))
    rows = [
        [
            Cell(op, note=notes.get(op, "")),
            *(_tally_cell(tallies[op].get(dtype, {})) for dtype in dtypes),
        ]
        for op in ops[:MOST_ROWS]
    ]
    return Table(("Op", *(dtype or "no dtype" for dtype in dtypes)), rows, len(ops))


def _tally_cell(tally: dict[str, int]) -> Cell:
    if not tally:
        return Cell("")
    order = ["failed", "not_run", "passed", *_OUTCOME_TONES, *tally]
    lead, *others = sorted(tally, key=order.index)
    words = {
        outcome: f"{number:,} {outcome.replace('_', ' ')}" for outcome, number in tally.items()
    }
    key = tally.get("failed", 0) or -tally.get("passed", 0)
    note = ", ".join(words[outcome] for outcome in others)
    return Cell(words[lead], key, _OUTCOME_TONES.get(lead, ""), note)


def timings(rows: pd.DataFrame, changes: Mapping[tuple[str, str], float]) -> Table:
    """Cases with an open slowdown come first."""
    keys = zip(rows["op"], rows["case"], strict=True)
    rows = rows.assign(change=[changes.get(key, math.nan) for key in keys])
    shown = rows.sort_values("change", ascending=False, kind="stable").head(MOST_ROWS)
    makers: dict[str, Callable[[Any], Cell]] = {
        "Op and case": lambda row: Cell(row.op, note=row.case),
        "Time": _time_cell,
        "Calls": lambda row: _number("{:,.0f}".format, row.calls),
        "Slower by": lambda row: _number("{:+.1%}".format, row.change, tone="bad"),
        "Host time": lambda row: _number(duration, row.host_us),
        "Launches": lambda row: _number("{:,.0f}".format, row.launches),
        "Bandwidth": lambda row: _rate(bandwidth, row.bytes_per_s, row.peak_bytes_per_s),
        "Compute": lambda row: _rate(flop_rate, row.flops_per_s, row.peak_flops_per_s),
        "Speed-up": lambda row: _number("{:,.2f}×".format, row.speed_up),
        "Memory": lambda row: _number(size, row.peak_memory_bytes),
        "Cache": lambda row: Cell(row.cache),
        "Notes": _notes_cell,
    }
    return _table(shown, makers, len(rows))


def _time_cell(row: Any) -> Cell:
    note = ""
    if row.samples > 0 and row.time_us > 0:
        width = max(row.high_us - row.time_us, row.time_us - row.low_us) / row.time_us
        note = f"±{width:.1%}, n={row.samples:,.0f}"
    return _number(duration, row.time_us, note=note)


def _rate(text: Callable[[float], str], rate: float, peak: float) -> Cell:
    note = f"{share(rate / peak)} of peak" if rate >= 0 and peak > 0 else ""
    return _number(text, rate, note=note)


def _notes_cell(row: Any) -> Cell:
    text = ", ".join(note for flag, note in _NOTES.items() if getattr(row, flag))
    text = ", ".join(filter(None, [text, "synchronises" * (row.syncs > 0)]))
    return Cell(text, tone="warn" if text else "")


def slowdowns(verdict: Verdict) -> Table:
    """Those that code did come first."""
    ordered = sorted(
        verdict.slowdowns, key=lambda one: (one.cause != "code", one.is_harmless, -one.change)
    )
    makers: dict[str, Callable[[Slowdown], Cell]] = {
        "Op and case": lambda one: Cell(one.key.op, note=one.key.case),
        "Of": lambda one: Cell(one.key.rule.noun),
        "Before": lambda one: _number(one.key.rule.text, one.before),
        "Now": lambda one: _number(one.key.rule.text, one.after),
        "Change": lambda one: _change(one.before, one.after, "quiet" if one.is_harmless else "bad"),
        "Cause": lambda one: Cell(one.cause, note=one.evidence),
        "Since": lambda one: Cell(str(one.since), note="creeping up" * one.creep),
        "What changed": lambda one: Cell(
            ", ".join(one.suspects) or one.what_changed, note=one.what_changed * bool(one.suspects)
        ),
    }
    return _table(ordered[:MOST_ROWS], makers, len(ordered))


def pairs(verdict: Verdict) -> Table:
    """The clearest changes first."""
    order = list(_READINGS)
    ordered = sorted(
        verdict.pairs, key=lambda one: (order.index(one[1].reading), -abs(one[1].change))
    )

    def change(key: SeriesKey, pair: Paired) -> Cell:
        cell = _change(pair.old, pair.new, _READINGS[pair.reading][1])
        return cell._replace(note=f"±{2 * pair.error:.1%}" * bool(pair.error))

    def value(key: SeriesKey, amount: float) -> Cell:
        return _number(key.rule.text, amount, note=key.rule.noun * (key.metric != "time"))

    makers: dict[str, Callable[[tuple[SeriesKey, Paired]], Cell]] = {
        "Op and case": lambda one: Cell(one[0].op, note=one[0].case),
        "Old commit": lambda one: Cell(short(one[1].commit)),
        "Old": lambda one: value(one[0], one[1].old),
        "New": lambda one: value(one[0], one[1].new),
        "Change": lambda one: change(*one),
        "Reading": lambda one: Cell(
            _READINGS[one[1].reading][0], tone=_READINGS[one[1].reading][1]
        ),
        "Processes of each": lambda one: _number(str, one[1].processes),
    }
    return _table(ordered[:MOST_ROWS], makers, len(ordered))


def _change(before: float, after: float, tone: Tone) -> Cell:
    if before < 1e-3:
        return Cell("new", 1e300, tone)
    ratio = after / before
    return Cell(f"{ratio - 1:+.1%}" if ratio < 10 else f"{ratio:,.0f}×", ratio, tone)


def model_costs(costs: pd.DataFrame) -> Table:
    makers: dict[str, Callable[[Any], Cell]] = {
        "Op": lambda row: Cell(row.op),
        "Share": lambda row: _number("{:.1%}".format, row.share),
        "Time in all": lambda row: _number(duration, row.time_us),
        "Calls": lambda row: _number("{:,.0f}".format, row.calls),
        "Timed at their own shapes": lambda row: _number(
            share, row.exact / row.calls if row.calls else math.nan
        ),
    }
    return _table(costs.head(MOST_ROWS), makers, len(costs))


def best_block_dims(bests: Sequence[Best]) -> Table:
    def winner(best: Best) -> Cell:
        others = {"as fast": best.ties, "faster, but fails a case": best.barred}
        notes = (
            f"{how}: {', '.join(t.name for t in each)}" for how, each in others.items() if each
        )
        return Cell(best.winner.name, best.winner.result.blocks or 0, note="; ".join(notes))

    def gain(best: Best) -> Cell:
        if best.winner is best.own:
            return Cell("none", 1, "quiet")
        return _number("{:,.2f}×".format, best.gain or math.nan, "good")

    makers: dict[str, Callable[[Best], Cell]] = {
        "Op": lambda best: Cell(best.winner.result.op),
        "Sizes": lambda best: Cell(best.winner.result.sizes),
        "dtype": lambda best: Cell(best.winner.result.dtype),
        "At its own choice": lambda best: _number(
            duration, best.own.timing.time_us if best.own else math.nan
        ),
        "Best blockDim": winner,
        "At the best": lambda best: _number(duration, best.winner.timing.time_us),
        "Gain": gain,
    }
    return _table(list(bests[:MOST_ROWS]), makers, len(bests))


def cases(frame: pd.DataFrame) -> Table:
    """Failures first, then warnings, and passes by how near they came to failing."""
    urgency = frame["outcome"].map({outcome: at for at, outcome in enumerate(_OUTCOME_TONES)})
    ranked = frame.assign(urgency=urgency, quiet=frame["findings"] == "").sort_values(
        ["quiet", "urgency", "allowance_used"], ascending=[True, True, False], kind="stable"
    )
    makers: dict[str, Callable[[Any], Cell]] = {
        "Op": lambda row: Cell(row.op),
        "Case": lambda row: Cell(row.case),
        "Outcome": lambda row: _outcome_cell(row)._replace(note=_UNCOMPARED.get(row.values, "")),
        "Allowance used": lambda row: _number(share, row.allowance_used),
        "Findings": lambda row: Cell(shortened(row.findings or row.reason)),
    }
    return _table(ranked.head(MOST_ROWS), makers, len(frame))


def unchecked(frame: pd.DataFrame) -> Table:
    """What neither passed nor failed, by reason."""
    rows = frame[~frame["outcome"].isin(["passed", "failed"])]
    grouped = rows.groupby(["op", "outcome", "reason"])["case"].agg(["size", "first"]).reset_index()
    makers: dict[str, Callable[[Any], Cell]] = {
        "Op": lambda row: Cell(row.op),
        "Outcome": _outcome_cell,
        "Cases": lambda row: Cell(f"{row.size:,}", row.size),
        "Reason": lambda row: Cell(shortened(row.reason), note=f"such as {row.first}"),
    }
    return _table(grouped.head(MOST_ROWS // 5), makers, len(grouped))


def _outcome_cell(row: Any) -> Cell:
    return Cell(row.outcome.replace("_", " "), tone=_OUTCOME_TONES.get(row.outcome, ""))


def _number(text: Callable[[float], str], value: float, tone: Tone = "", note: str = "") -> Cell:
    return Cell("") if math.isnan(value) else Cell(text(value), min(value, 1e300), tone, note)


def _table(
    rows: pd.DataFrame | list[Any], makers: Mapping[str, Callable[[Any], Cell]], total: int
) -> Table:
    """Leaves out each column that has nothing in it."""
    records = rows if isinstance(rows, list) else list(rows.itertuples())
    columns = {name: [make(record) for record in records] for name, make in makers.items()}
    columns = {name: cells for name, cells in columns.items() if any(one.text for one in cells)}
    numeric = {name for name, cells in columns.items() if any(c.key is not None for c in cells)}
    return Table(
        tuple(columns), list(zip(*columns.values(), strict=True)), total, frozenset(numeric)
    )
