"""Says what a kernel does differently, where the modelled clock has found it slower."""

from collections.abc import Callable, Iterator
from operator import attrgetter

from opharness.profiling.launches import COPYING, PIPE_NAMES
from opharness.results import SourceLine, Work
from opharness.wording import duration, size

_MORE = 1.05  # what counts as more
_MOST = 2  # things said


def what_changed(old: Work | None, new: Work | None) -> str:
    """The likeliest causes first. Empty if either call ran no kernel."""
    return ", and ".join([*_changes(old, new)][:_MOST]) if old and new else ""


def _changes(old: Work, new: Work) -> Iterator[str]:
    moves_more = [*_in_bytes(old, new)]
    found = [*_in_launches(old, new), *moves_more, *_in_sharing(old, new)]
    yield from found
    if not moves_more and _copies(new) > _copies(old) * _MORE**2 > 0:
        at = _place(old, new, lambda one: one.calls * (one.pipe in COPYING))
        yield f"moves its bytes in {_times(_copies(new) / _copies(old))} as many copies{at}"
        return
    pipes = [one for one in new.pipes if not (moves_more and one in COPYING)]
    pipe = max(pipes, key=lambda one: _busy(new, one) - _busy(old, one))
    before, after = _busy(old, pipe), _busy(new, pipe)
    if after > before * _MORE and after - before > (_MORE - 1) * _longest(new) * new.cores:
        how_much = f"{_times(after / before)} the" if before else "new"
        at = _place(old, new, lambda one: one.busy_us * (one.pipe == pipe), per_core=True)
        yield f"gives the {PIPE_NAMES[pipe]} pipe {how_much} work{at}"
    elif not found and _longest(new) > _longest(old) * _MORE:
        yield f"has its pipes wait longer for each other, in the kernel at {new.kernel_place}"


def _in_launches(old: Work, new: Work) -> Iterator[str]:
    if new.kernels > old.kernels:
        yield f"launches {new.kernels} kernels, up from {old.kernels}"
    if new.other_us > old.other_us * _MORE:
        yield f"spends {duration(new.other_us - old.other_us)} more in ATen ops and copies"


def _in_bytes(old: Work, new: Work) -> Iterator[str]:
    for verb, field, before, after in (
        ("reads", "read", old.bytes_read, new.bytes_read),
        ("writes", "written", old.bytes_written, new.bytes_written),
    ):
        if after > before * _MORE:
            how_much = f"{_times(after / before)} the bytes" if before else size(after)
            yield f"{verb} {how_much}{_place(old, new, attrgetter(field))}"


def _in_sharing(old: Work, new: Work) -> Iterator[str]:
    if new.cores < old.cores:
        yield f"works on {new.cores} of the {old.cores} cores that it had, at {new.kernel_place}"
    elif new.evenness < old.evenness / _MORE**2:
        yield f"shares its work less evenly among the cores, at {new.kernel_place}"
    if len(new.single_buffers) > len(old.single_buffers):
        lost = [one for one in new.single_buffers if one not in old.single_buffers]
        yield f"has lost its double buffering, at {lost[0]}"


def _busy(work: Work, pipe: str) -> float:
    return work.pipes.get(pipe, (0, 0))[0] * work.cores


def _longest(work: Work) -> float:
    return max(map(sum, work.pipes.values()))


def _copies(work: Work) -> int:
    return sum(one.calls for one in work.lines if one.pipe in COPYING)


def _place(
    old: Work, new: Work, amount: Callable[[SourceLine], float], per_core: bool = False
) -> str:
    """An edit moves lines, so a line is known again by its API and by how much it does."""

    def described(work: Work, line: SourceLine) -> tuple[str, str]:
        return line.api, f"{amount(line) * (work.cores if per_core else 1):.2g}"

    lines = [one for one in new.lines if amount(one)]
    unmatched = list(old.lines)
    for same_place in (True, False):
        for line in list(lines):
            alike = (one for one in unmatched if described(old, one) == described(new, line))
            if twin := next(
                (one for one in alike if one.place == line.place or not same_place), None
            ):
                unmatched.remove(twin)
                lines.remove(line)
    return f", at {max(lines, key=amount).place}" if lines else ""


def _times(ratio: float) -> str:
    return "twice" if round(ratio, 1) == 2 else f"{ratio:.{2 if ratio < 100 else 6}g} times"
