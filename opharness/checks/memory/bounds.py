"""Writes outside a tensor, as the guard bands show them."""

from collections.abc import Iterator

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.checks.memory.heap import BAND, Breach
from opharness.results import Finding, Severity

_BLOCK = 32  # CANN rounds an allocation up to this, and adds as much again

_BEFORE = "a negative index, such as -1 for padding, or an offset that has overflowed"
_AFTER = "the last tile is written whole; write only the elements that remain"
_PADDING = (
    "DataCopy writes whole 32-byte blocks; on a view this spoils a neighbour: use DataCopyPad"
)


def check(breaches: list[Breach], call: Call, padded: bool) -> Iterator[Finding]:
    """`padded` says whether the device's allocations have CANN's padding."""
    for breach in breaches:
        name = _owner(breach, call)
        if breach.before:
            yield _finding("error", breach.before, f"before the start of {name}", _BEFORE)
        if padded and 0 < breach.after <= -breach.size % _BLOCK + _BLOCK:
            place = f"past the end of {name}, inside CANN's padding"
            yield _finding("warning", breach.after, place, _PADDING)
        elif breach.after:
            yield _finding("error", breach.after, f"past the end of {name}", _AFTER)


def _finding(severity: Severity, reach: int, place: str, hint: str) -> Finding:
    # A written byte may happen to equal the band's, so the very end of the band is not required.
    extent = f"{BAND:,} bytes or more" if reach > BAND - 8 else f"up to {reach:,} bytes"
    finding = Finding(Check.MEMORY, severity, f"writes {extent} {place}", f"writes {place}")
    return finding.with_hint(hint)


def _owner(breach: Breach, call: Call) -> str:
    for placed in call.arguments.tensors:
        if placed.base.data_ptr() == breach.address:
            return f"argument {placed.parameter}"
    for name, result in zip(call.names, call.results, strict=False):
        if result is not None and result.untyped_storage().data_ptr() == breach.address:
            return name
    return "its workspace"
