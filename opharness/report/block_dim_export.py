"""The best blockDims as CSV, as JSON, and as a header for host code."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from opharness.block_dims import Best
from opharness.history.store.records import RunInfo
from opharness.report.contents import caveat
from opharness.report.results_table import as_text

_BETWEEN_PARTS = re.compile(r", (?![^()\[\]]*[)\]])")  # of "S=(8, 2048), alpha=0.5"
_INTEGERS = re.compile(r"(\w+)=(-?\d{1,18}|\((?:-?\d{1,18},? ?)*\))", re.ASCII)
_UNSAFE_IN_CPP = re.compile(rb'[^ -~]|["\\?]')  # two ? would start a trigraph


def as_json(bests: Sequence[Best], info: RunInfo) -> str:
    return json.dumps(list(_rows(bests, info)), indent=2) + "\n"


def as_csv(bests: Sequence[Best], info: RunInfo) -> str:
    rows, text = list(_rows(bests, info)), io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row.values()] for row in rows
    )
    return text.getvalue()


def as_cpp(bests: Sequence[Best], info: RunInfo) -> str:
    ops: dict[str, list[dict[str, Any]]] = {}
    for row in _rows(bests, info):
        ops.setdefault(row["op"], []).append(row)
    lookups = {}
    for op, rows in ops.items():
        function = plain = "_".join(["for", *re.findall(r"[A-Za-z0-9]+", op)])
        for count in range(2, len(ops) + 1):
            function = f"{plain}_{count}" if function in lookups else function
        lookups[function] = {"op": op, **_lookup(rows)}
    environment = Environment(
        loader=PackageLoader("opharness.report"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["literal"] = _literal
    warning = caveat(info.device.simulated, info.device.clock)
    template = environment.get_template("block_dims.h.jinja")
    return template.render(info=info, caveat=warning, lookups=lookups)


def _rows(bests: Sequence[Best], info: RunInfo) -> Iterator[dict[str, Any]]:
    """In an order that times do not change, so that two exports can be diffed."""

    def place(best: Best) -> tuple[str, str, int, str]:
        result = best.winner.result
        return result.op, result.dtype, result.elements, result.sizes

    for best in sorted(bests, key=place):
        result = best.winner.result
        yield {
            "op": result.op,
            "dtype": result.dtype,
            "sizes": result.sizes,
            # A number where there is one, so that an op that uses this table gets it back.
            "block_dim": best.equal_blocks,
            "beats_own": best.saved_us > 0,
            "time_us": round(best.winner.timing.time_us, 3),
            "own_time_us": best.own and round(best.own.timing.time_us, 3),
            "gain": best.gain and round(best.gain, 3),
            "case": result.case,
            "device": result.device,
            "simulated": result.simulated,
            "clock": result.clock,
            "run": info.id,
        }


def _lookup(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """An op's sizes are the integers that all its rows have. The rest are a row's options."""
    parts = [_BETWEEN_PARTS.split(row["sizes"]) for row in rows]
    found = [{m[1]: m for m in map(_INTEGERS.fullmatch, each) if m} for each in parts]
    names = [name for name in found[0] if all(name in each for each in found)]
    entries = []
    for row, texts, integers in zip(rows, parts, found, strict=True):
        sizes = [integers[name] for name in names]
        numbers = [int(one) for size in sizes for one in re.findall(r"-?\d+", size[2])]
        options = [text for text in texts if text not in {size[0] for size in sizes}]
        entries.append(row | {"numbers": numbers, "options": ", ".join(options)})
    starred = ["*" * found[0][name][2].startswith("(") + name for name in names]
    return {"names": starred, "rows": entries}


def _literal(text: str) -> str:
    """Safe in a comment too, as it is one line that ends in a quote."""
    data = _UNSAFE_IN_CPP.sub(lambda byte: b"\\%03o" % byte[0][0], text.encode(errors="replace"))
    return f'"{data.decode()}"'
