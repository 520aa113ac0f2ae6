"""Says where an output's wrong elements lie, in terms that point at a kind of fault."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from opharness.compare.scan import ErrorCount, Wrong, chunks
from opharness.results import WrongMap

BLOCK_BYTES = 32
DENSE = 0.35  # of a region; the rest may be right by chance, as a ReLU's zeros are
MAP_ROWS, MAP_COLUMNS = 16, 64

TAIL = "DataCopy rounds down to 32 bytes; copy the tail with DataCopyPad"
PITCH = "rows do not start on 32-byte boundaries; copy them with DataCopyPad, and pad them locally"
SPLIT = "check each core's offset and length, above all when the work does not divide evenly"


@dataclass(frozen=True)
class Place:
    text: str
    hint: str = ""


def locate(wrong: torch.Tensor, itemsize: int, blocks: int | None = None) -> Place:
    """`wrong` is a mask with at least one element set."""
    return place_of(_gathered(wrong), tuple(wrong.shape), itemsize, blocks)


def wrong_map(wrong: torch.Tensor) -> WrongMap:
    return map_of(_gathered(wrong), tuple(wrong.shape))


def index_text(place: int, shape: tuple[int, ...]) -> str:
    return f"[{', '.join(str(index) for index in np.unravel_index(place, shape or (1,)))}]"


def place_of(wrong: Wrong, shape: tuple[int, ...], itemsize: int, blocks: int | None) -> Place:
    layout = _Layout(wrong, shape or (1,), itemsize, blocks or 1)
    return (
        layout.tail()
        or layout.everywhere()
        or layout.single()
        or layout.columns()
        or layout.rows()
        or layout.slices()
        or layout.stretch()
        or layout.slice_ends()
        or Place(f"scattered, from {layout.at(wrong.first)} to {layout.at(wrong.last)}")
    )


def map_of(wrong: Wrong, shape: tuple[int, ...]) -> WrongMap:
    width = shape[-1] if shape else 1
    height = math.prod(shape) // width
    rows, columns = min(height, MAP_ROWS), min(width, MAP_COLUMNS)
    cell = (
        wrong.places // width * rows // height * columns + wrong.places % width * columns // width
    )
    counts = np.bincount(cell, wrong.weights, rows * columns).reshape(rows, columns)

    def extents(length: int, parts: int) -> np.typing.NDArray[np.intp]:
        return np.diff(-(-np.arange(parts + 1) * length // parts))

    shares = np.minimum(counts / np.outer(extents(height, rows), extents(width, columns)), 1)
    # Rounded up, so that a lone wrong element still shows.
    return WrongMap(shape, tuple(map(tuple, (np.ceil(shares * 1000) / 1000).tolist())))


def _gathered(mask: torch.Tensor) -> Wrong:
    flags = mask.reshape(-1).numpy()
    tally = ErrorCount(flags.size)
    for part in chunks(flags.size):
        tally.add(part.start, flags[part])
    wrong = tally.wrong()
    if wrong is None:
        raise ValueError("no element is marked as wrong")
    return wrong


class _Layout:
    """Each method gives the Place if the wrong elements fit its pattern."""

    def __init__(self, wrong: Wrong, shape: tuple[int, ...], itemsize: int, blocks: int) -> None:
        self.wrong, self.shape, self.itemsize, self.blocks = wrong, shape, itemsize, blocks
        self.size, self.width = math.prod(shape), shape[-1]
        self.height = self.size // self.width
        self.block = max(BLOCK_BYTES // itemsize, 1)
        self.begin, self.end = wrong.first, wrong.last + 1

    def at(self, place: int) -> str:
        return index_text(place, self.shape)

    def span(self, begin: int, end: int) -> str:
        return f"[{begin}:{end}]" + (" of the flattened output" if len(self.shape) > 1 else "")

    def fills(self, elements: int) -> bool:
        return self.wrong.count >= DENSE * elements

    def tail(self) -> Place | None:
        start = self.size // self.block * self.block
        if self.begin < start or not self.fills(self.size - start):
            return None
        size = (self.size - start) * self.itemsize
        if start == 0:  # fits any fault, so it earns no hint
            return Place(f"{self.span(0, self.size)}, less than one 32-byte block")
        text = f"the {size} bytes after the last whole 32-byte block"
        return Place(f"{self.span(start, self.size)}, {text}", TAIL)

    def everywhere(self) -> Place | None:
        return Place("everywhere") if self.wrong.count == self.size else None

    def single(self) -> Place | None:
        if self.wrong.count > 1:
            return None
        which = {0: "the first", self.size - 1: "the last"}.get(self.begin, "one")
        return Place(f"{self.at(self.begin)}, {which} element")

    def columns(self) -> Place | None:
        columns = self.wrong.places % self.width
        begin, end = int(columns.min()), int(columns.max()) + 1
        if self.height == 1 or ((end - begin) > 0.9 * self.width - 0.5 and begin < self.block):
            return None
        if not self.fills((end - begin) * self.height) or self.end - self.begin <= self.width:
            return None
        whole = self.width // self.block * self.block
        if 0 < whole <= begin:
            size = (self.width - whole) * self.itemsize
            text = f"the {size} bytes after each row's last whole 32-byte block"
            return Place(f"[..., {whole}:{self.width}], {text}", TAIL)
        if end == self.width:
            hint = "the last tile of each row is narrower than the rest; check its width"
            return Place(f"[..., {begin}:{end}], the end of each row", hint)
        return Place(f"[..., {begin}:{end}], the same columns of each row")

    def rows(self) -> Place | None:
        begin, end = self.begin // self.width, self.wrong.last // self.width + 1
        if 1 in (self.height, self.width) or not self.fills((end - begin) * self.width):
            return None
        if begin == 1 and end == self.height and self.width % self.block:
            return Place("every row but the first", PITCH)
        whole = self.end - self.begin > (end - begin) * self.width - min(self.width / 4, 4)
        if (end - begin > 0.9 * self.height and begin == 0) or not whole:
            return None
        rows = f"row {begin}" if end - begin == 1 else f"rows {begin} to {end - 1}"
        if core := self.slices():
            return Place(f"{rows} of {self.height}: {core.text}", core.hint)
        if end == self.height:
            hint = "the last rows are what is left after whole tiles or shares; check the remainder"
            return Place(f"{rows}, the last of {self.height}", hint)
        return Place(f"{rows} of {self.height}")

    def shares(self) -> list[int]:
        """How many elements a core may have been given, by the usual ways to split the work."""
        if not 1 < self.blocks <= self.size:
            return []
        units = (1, self.width, self.block, 8 * self.block)
        up = [-(-self.size // (self.blocks * unit)) * unit for unit in units]
        down = [self.size // (self.blocks * unit) * unit for unit in units]
        return [share for share in dict.fromkeys(up + down) if 0 < share < self.size]

    def slices(self) -> Place | None:
        if not self.fills(self.end - self.begin):
            return None
        for share in self.shares():
            core, slack = self.begin // share, min(share // 4, 4)
            if self.begin - core * share > slack:
                continue
            begin, end = core * share, min((core + 1) * share, self.size)
            if core >= self.blocks:
                text = f"what is left after {self.blocks} equal shares of {share:,}"
                return Place(f"{self.span(begin, self.size)}, {text}", SPLIT)
            if 0 <= end - self.end <= slack:
                text = f"the slice of core {core} of {self.blocks}"
                return Place(f"{self.span(begin, end)}, {text}", SPLIT)
        return None

    def stretch(self) -> Place | None:
        if not self.fills(self.end - self.begin):
            return None
        span = self.span(self.begin, self.end)
        if self.end - self.begin > 0.9 * self.size and self.begin < self.block:
            return Place("throughout")
        if self.size - self.end > 4:
            return Place(f"{span}, one stretch")
        tile = self.begin & -self.begin
        if tile < max(self.block, self.size - self.begin):
            return Place(f"{span}, the end", "check the length of the last tile or core")
        text = f"{span}, all that follows the last multiple of {tile:,} elements"
        return Place(text, "a last, partial tile is dropped or mishandled")

    def slice_ends(self) -> Place | None:
        for share in self.shares():
            offsets = self.wrong.places % share
            if self.wrong.count >= self.blocks - 1 and offsets.min() > max(
                share - self.block, share // 2 - 1
            ):
                return Place(f"the end of each core's {share:,} elements", TAIL)
        return None
