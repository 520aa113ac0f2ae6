"""The folder through which captured calls pass. Each process has a file for each op.

It is up to date after every call, because a server is usually killed.
"""

import json
import mmap
import os
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# The first counters are of calls that were not kept, by the bit length of their bytes.
SIZE_CLASSES = 64
COUNTERS = 512
_OF_VALUES = ("range", "unique", "values", "file")


@dataclass(frozen=True)
class Captured:
    op: str
    note: str = ""  # what was not captured; such an entry has no call
    counter: int = 0
    args: dict[str, Any] = field(default_factory=dict)
    caller: str = ""
    loads: list[str] = field(default_factory=list)
    random: bool = False

    @property
    def outline(self) -> str:
        """Equal for calls that differ in their tensors' values alone."""

        def bare(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: one for key, one in value.items() if key not in _OF_VALUES}
            return list(map(bare, value)) if isinstance(value, list) else value

        return json.dumps({name: bare(value) for name, value in self.args.items()})


class SpoolWriter:
    def __init__(self, folder: Path) -> None:
        descriptor, name = tempfile.mkstemp(".counts", dir=folder)
        os.ftruncate(descriptor, 8 * COUNTERS)
        self.counts = memoryview(mmap.mmap(descriptor, 0)).cast("q")
        os.close(descriptor)
        self._lines = Path(name).with_suffix(".jsonl")

    def add(self, entry: Captured) -> None:
        with self._lines.open("a") as file:
            file.write(json.dumps(vars(entry)) + "\n")


@dataclass
class Counted:
    """All that was captured of one op."""

    calls: dict[str, Captured] = field(default_factory=dict)  # by outline
    counts: Counter[str] = field(default_factory=Counter)
    unkept: Counter[int] = field(default_factory=Counter)  # by their bytes, roughly
    notes: list[str] = field(default_factory=list)


class SpoolReader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: Counter[Path] = Counter()

    def news(self) -> Iterator[Captured]:
        for path in sorted(self.folder.glob("*.jsonl"), key=os.path.getmtime):
            yield from self._news_in(path)

    def totals(self) -> dict[str, Counted]:
        """By op. Of a call's several snapshots, the last is the least like a warm-up's."""
        ops: dict[str, Counted] = {}
        for path in sorted(self.folder.glob("*.jsonl"), key=os.path.getmtime):
            if not (entries := list(self._news_in(path))):
                continue
            own = ops.setdefault(entries[0].op, Counted())
            counts = array("q", path.with_suffix(".counts").read_bytes())
            own.notes += (one.note for one in entries if one.note and one.note not in own.notes)
            for counter, call in {one.counter: one for one in entries if not one.note}.items():
                own.calls[call.outline] = call
                own.counts[call.outline] += counts[counter]
            own.unkept += Counter({3 << bits >> 2: counts[bits] for bits in range(SIZE_CLASSES)})
        return ops

    def _news_in(self, path: Path) -> Iterator[Captured]:
        with path.open("rb") as file:
            file.seek(self._read[path])
            lines = [line for line in file if line.endswith(b"\n")]
        self._read[path] += sum(map(len, lines))
        return (Captured(**json.loads(line)) for line in lines)
