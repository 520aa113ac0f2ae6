"""Whether a blockDim reached the kernel. One that is known not to have cannot pass."""

import dataclasses
from collections.abc import Collection

from opharness.check_table import Check
from opharness.results import Finding
from opharness.runner.attempt import Attempt

_HEADER_HINT = (
    "take it as `opharness::block_dim(n)` from opharness/block_dim.h on the calling thread, or "
    "as a schema argument named block_dim; else take block_dim out of the suite"
)


def with_effect(
    attempt: Attempt, blocks: int, *, asked: bool | None, launched: Collection[int], optional: bool
) -> Attempt:
    """`asked` is whether the op read the header, or None where a schema argument carries it.

    `launched` has the kernels' real blockDims, where the device can tell them. A launch is
    `optional` where the op may return early or fall back to ATen: on empty tensors and probes.
    """
    if asked is False and not optional:
        return _ignored(attempt, f"never asked for its blockDim, so {blocks} had no effect")
    if blocks in launched or (asked and not launched and not optional):
        return dataclasses.replace(attempt, block_dim_effect="confirmed")
    if not launched:
        return attempt
    used = " and ".join(map(str, sorted(launched)))
    if min(launched) > blocks:
        return _ignored(attempt, f"ignored blockDim {blocks}, and launched {used} blocks")
    # Capping at the work or the cores that there are is good practice, and no failure.
    reason = f"the op launched {used} blocks, not {blocks}"
    return dataclasses.replace(attempt, block_dim_effect="ignored", skipped=reason)


def _ignored(attempt: Attempt, message: str) -> Attempt:
    finding = Finding(Check.BLOCK_DIM, "error", message, "ignored").with_hint(_HEADER_HINT)
    findings = (*attempt.findings, finding)
    return dataclasses.replace(attempt, block_dim_effect="ignored", findings=findings)
