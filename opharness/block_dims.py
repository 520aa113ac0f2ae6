"""Which blockDim is best for each benchmark, held against the op's own choice."""

from collections.abc import Iterable
from dataclasses import dataclass

from opharness.metrics import rule
from opharness.results import Result, Timing

_LEAST_GAIN = 1 + rule("time").threshold  # what would count as a slowdown the other way round


@dataclass(frozen=True)
class Timed:
    result: Result
    timing: Timing

    @property
    def name(self) -> str:
        """`8`, `vector (40)` or `the op's own`."""
        given, blocks = self.result.block_dim, self.result.blocks
        if given is None:
            return "the op's own"
        return f"{given} ({blocks})" if isinstance(given, str) else str(given)


@dataclass(frozen=True)
class Best:
    """Of the benchmarks that differ only in blockDim."""

    winner: Timed  # the op's own choice, unless another is faster beyond noise
    own: Timed | None  # None if the op has no choice of its own, or that earned no time
    ties: tuple[Timed, ...]  # too near the winner to be told from it
    barred: tuple[Timed, ...]  # faster, but the op fails some case at that blockDim

    @property
    def gain(self) -> float | None:
        """The op's own time over the winner's."""
        return self.own.timing.time_us / self.winner.timing.time_us if self.own else None

    @property
    def equal_blocks(self) -> int | None:
        """The winner's number, or where the op's own choice won, a listed one that is as fast."""
        most_us = self.winner.timing.time_us * _LEAST_GAIN
        alike = (one for one in (self.winner, *self.ties) if one.timing.time_us <= most_us)
        return next(filter(None, (one.result.blocks for one in alike)), None)

    @property
    def saved_us(self) -> float:
        return self.own.timing.time_us - self.winner.timing.time_us if self.own else 0.0


def best_block_dims(results: Iterable[Result]) -> list[Best]:
    """From a run's benchmarks and failures. Those that save the most time come first."""
    families: dict[tuple[str, ...], list[Timed]] = {}
    failing: set[tuple[str, int | str | None]] = set()
    excused: set[tuple[str, int | str | None]] = set()
    for one in results:
        if one.outcome == "failed" and one.block_dim is not None:
            # A crash leaves no number, and one number may be listed under two names.
            failing |= {(one.op, one.block_dim), (one.op, one.blocks or one.block_dim)}
        elif one.outcome == "xfailed" and one.block_dim is not None:
            excused.add((one.op, one.block_dim))
        elif one.outcome == "passed" and one.timing and _can_rank(one, one.timing):
            families.setdefault(_family(one), []).append(Timed(one, one.timing))
    # A known fault that shows at every blockDim says nothing against any one of them.
    listed = {(one.result.op, one.result.block_dim) for own in families.values() for one in own}
    spared = {op for op, block_dim in listed - excused if block_dim is not None}
    failing |= {one for one in excused if one[0] in spared}
    found = (_best(timed, failing) for _, timed in sorted(families.items()) if len(timed) > 1)
    return sorted(filter(None, found), key=lambda best: -best.saved_us)


def _can_rank(result: Result, timing: Timing) -> bool:
    """Work that escapes the stream is not in the time, and a time of 0 had no kernel."""
    is_known = result.block_dim is None or bool(result.blocks)
    return is_known and 0 < timing.time_us < float("inf") and not timing.escapes_stream


def _family(result: Result) -> tuple[str, ...]:
    """By the id, since two suites of an op may differ in more than their sizes show."""
    case = result.case
    if result.block_dim is not None:
        before, _, after = case.rpartition(f"-bd{result.block_dim}")
        case = before + after
    return result.op, result.dtype, case, result.device, result.clock


def _best(timed: list[Timed], failing: set[tuple[str, int | str | None]]) -> Best | None:
    def fails(one: Timed) -> bool:
        result = one.result
        return bool(failing & {(result.op, result.block_dim), (result.op, result.blocks)})

    timed.sort(key=lambda one: (one.timing.time_us, one.result.blocks or 0))  # of equals, fewest
    own = next((one for one in timed if one.result.block_dim is None), None)
    sound = [one for one in timed if not fails(one)]
    winner = next((one for one in sound if own is None or _beats(one, own)), own)
    if winner is None:
        return None
    ties = (one for one in sound if one is not winner and not _beats(winner, one))
    barred = (one for one in timed if fails(one) and _beats(one, winner))
    return Best(winner, own, tuple(ties), tuple(barred))


def _beats(one: Timed, other: Timed) -> bool:
    fast, slow = one.timing, other.timing
    # A launch-bound time is the host's, and the kernel's may be any amount less.
    is_clear = fast.high_us < slow.low_us and not slow.launch_bound
    return is_clear and fast.time_us * _LEAST_GAIN < slow.time_us
