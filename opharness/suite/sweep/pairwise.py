"""Few combinations in place of all of them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, count
from typing import TypeVar

from opharness.suite.limits import check_case_count

_Value = TypeVar("_Value")


def each_value(columns: Sequence[Sequence[_Value]]) -> list[tuple[_Value, ...]]:
    """Rows in which every value of every column occurs."""
    longest = max(map(len, columns), default=1)
    return [tuple(column[row % len(column)] for column in columns) for row in range(longest)]


def each_pair(columns: Sequence[Sequence[_Value]]) -> list[tuple[_Value, ...]]:
    """Rows in which any two columns take every pair of their values. The first values lead."""
    varied = [index for index, column in enumerate(columns) if len(column) > 1]
    if len(varied) < 2:
        return each_value(columns)
    lengths = [len(columns[index]) for index in varied]
    check_case_count(max(lengths) * sorted(lengths)[-2])
    rows = (dict(zip(varied, picks, strict=True)) for picks in _picks(tuple(lengths)))
    return [tuple(column[row.get(i, 0)] for i, column in enumerate(columns)) for row in rows]


@lru_cache(maxsize=64)
def _picks(lengths: tuple[int, ...]) -> list[list[int]]:
    rows = []
    seen: set[tuple[tuple[int, int], ...]] = set()
    for picks in _orthogonal_array(lengths):
        pairs = set(combinations(enumerate(picks), 2))
        if not pairs <= seen:
            seen |= pairs
            rows.append(picks)
    return rows


def _orthogonal_array(lengths: tuple[int, ...]) -> Iterator[list[int]]:
    """Lines of distinct slopes modulo a prime meet once, so any two columns show every pair."""
    longest, second = sorted(lengths, reverse=True)[:2]
    if longest > 4 * second:  # one long list: its values against rows of the others
        where = lengths.index(longest)
        for row in each_pair([range(n) for i, n in enumerate(lengths) if i != where]):
            yield from ([*row[:where], value, *row[where:]] for value in range(longest))
        return
    prime = next(n for n in count(max(longest, len(lengths))) if all(n % d for d in range(2, n)))
    for step in range(prime):
        for start in range(prime):
            yield [(start + slope * step) % prime % n for slope, n in enumerate(lengths)]
