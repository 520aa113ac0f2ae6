"""summary.md, short enough for a pull-request comment."""

import re
from collections.abc import Iterator, Sequence

from opharness.report import tables
from opharness.report.contents import Contents
from opharness.report.findings import cards
from opharness.results import Label
from opharness.wording import counted, duration, shortened

_MOST_CHANGES = 25
_MOST_FAILURES = 8
_MOST_TIMINGS = 12
_MOST_NOTES = 5
_LONGEST_COMMAND = 500
_LONGEST_NOTE = 600
_LONGEST_CELL = 400
_SHOWN = (Label.CALLER, Label.WHERE, Label.WORST, Label.SMALLEST, Label.HINT)
_SIGNS = {"good": "✅", "warn": "⚠️", "bad": "❌"}
# An underscore within a word is not emphasis, and is left alone so that names can be searched for.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b"})


def render_summary(contents: Contents) -> str:
    return "\n\n".join(_blocks(contents)) + "\n"


def _blocks(contents: Contents) -> Iterator[str]:
    info, verdict = contents.info, contents.verdict
    yield f"## {_SIGNS[verdict.tone]} opharness: {_text(verdict.headline)}"
    facts = [
        ", ".join(f"{count:,} {outcome}" for outcome, count in contents.counts.items()),
        info.device.name,
        f"{info.started:%Y-%m-%d %H:%M %Z}",
        f"commit {info.short_commit}{' with local changes' * info.dirty}" if info.commit else "",
        f"against {verdict.against}",
    ]
    yield " · ".join(_text(fact) for fact in facts if fact)
    for reason in verdict.reasons[:_MOST_NOTES]:
        yield from _quoted("**Fails:**", reason)
    yield from _rest(len(verdict.reasons) - _MOST_NOTES, "reason")
    for note in (contents.caveat, *(*verdict.doubts, *verdict.notes)[:_MOST_NOTES]):
        if note:
            yield from _quoted("Note:", note)

    changes = [(op, change.status, change.text) for op, change in verdict.rows]
    if changes:
        yield _table(("Op", "Verdict", "Detail"), changes[:_MOST_CHANGES])
        yield from _rest(len(changes) - _MOST_CHANGES, "change")

    if (paired := tables.pairs(verdict)).rows:
        is_open = any(one.reading in ("slower", "faster") for _, one in verdict.pairs)
        yield f"<details{' open' * is_open}><summary>Old and new code, timed in turns</summary>"
        rows = [
            [" ".join(filter(None, (one.text, one.note))) for one in row] for row in paired.rows
        ]
        yield _table(paired.columns, rows[:_MOST_TIMINGS])
        yield from _rest(paired.total - _MOST_TIMINGS, "pair")
        yield "</details>"

    if contents.failures:
        yield "### Failures"
    for card in cards(contents.failures, _MOST_FAILURES):
        yield f"**{_text(card.title)}** ({counted(card.count, 'case')}, {_text(card.case)})"
        details = dict(card.details)
        labels = [label for label in _SHOWN if label in details]
        if labels:
            yield "\n".join(f"- {label}: {_text(details[label])}" for label in labels)
        if 0 < len(details.get(Label.RERUN, "")) <= _LONGEST_COMMAND:
            yield _code(details[Label.RERUN])
    yield from _rest(len(contents.failures) - _MOST_FAILURES, "failure")
    if contents.warnings:
        yield f"{counted(len(contents.warnings), 'kind')} of warning: see report.html."

    if not (costs := contents.costs).empty:
        table = tables.model_costs(costs.head(_MOST_TIMINGS))
        yield "### Cost in the model"
        yield _table(table.columns, [[cell.text for cell in row] for row in table.rows])
        yield from _rest(len(costs) - _MOST_TIMINGS, "op")
        if untimed := contents.untimed_ops:
            yield f"It lacks calls of {_text(', '.join(untimed))}, whose benchmarks did not pass."

    yield from _block_dims(contents)
    yield from _timings(contents)


def _block_dims(contents: Contents) -> Iterator[str]:
    if not (bests := contents.block_dims):
        return
    table, gains = tables.best_block_dims(bests), sum(one.saved_us > 0 for one in bests)
    title = (
        f"Best blockDim: beats the op's own choice in {gains:,} of {counted(len(bests), 'case')}"
    )
    title = title if any(one.own for one in bests) else "Best blockDim"
    title += " (simulated)" * contents.info.device.simulated
    yield f"<details{' open' * bool(gains)}><summary>{title}</summary>"
    rows = [
        ["; ".join(filter(None, (one.text, one.note))) for one in row]
        for row in table.rows[:_MOST_TIMINGS]
    ]
    yield _table(table.columns, rows)
    yield from _rest(table.total - _MOST_TIMINGS, "case")
    yield "`opharness block-dims` exports these for host code."
    yield "</details>"


def _timings(contents: Contents) -> Iterator[str]:
    shipped = contents.timings[contents.timings["ships"]]
    if not shipped.empty:
        rows = [
            [str(row["op"]), str(row["case"]), duration(row["time_us"])]
            for _, row in shipped.head(_MOST_TIMINGS).iterrows()
        ]
        yield "<details><summary>Timings, at each op's own blockDim if it has one</summary>"
        yield _table(("Op", "Case", "Time"), rows)
        yield from _rest(len(shipped) - _MOST_TIMINGS, "timing")
        yield "</details>"


def _quoted(label: str, text: str) -> Iterator[str]:
    first, _, rest = text.partition("\n")
    yield f"> {label} {_text(first, _LONGEST_NOTE)}"
    if rest.strip():
        yield _code(shortened(rest.strip("\n"), _LONGEST_NOTE))


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [
        columns,
        ["---"] * len(columns),
        *([_text(cell, _LONGEST_CELL) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _rest(count: int, noun: str) -> Iterator[str]:
    if count > 0:
        yield f"And {counted(count, f'more {noun}')} in report.html."


def _text(text: str, longest: int = 200) -> str:
    """One line with no markup in it, which mentions nobody."""
    line = shortened(" ".join(text.split()), longest)
    return _MARKUP.sub(r"\\\g<0>", line).translate(_ENTITIES)


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, ["``", *re.findall("`+", text)])))
    return f"{fence}\n{text}\n{fence}"
