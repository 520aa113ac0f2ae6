"""Outputs that share memory with an input, with each other, or with an earlier call's."""

from collections.abc import Iterator

import torch

from opharness.checks.call import Call
from opharness.ops.schema import OpInfo
from opharness.results import Finding, Severity

_HELD_BYTES = 256 << 20


class Aliasing:
    def __init__(self, op: OpInfo) -> None:
        self._parameters = {one.name: one for one in op.parameters}
        # Held, so that the allocator cannot rightly give their addresses out again.
        self._earlier: dict[int, torch.Tensor] = {}
        self._held_bytes = 0

    def check(self, call: Call) -> Iterator[Finding]:
        fresh: dict[str, torch.Tensor] = {}
        for name, result in zip(call.names, call.results, strict=False):
            if result is None or result.numel() == 0:
                continue
            shared = [one for one in call.arguments.tensors if _starts_in(result, one.base)]
            shared += [one for one in call.arguments.tensors if one.tensor is result]
            if shared:
                yield from self._of_input(name, shared[0].parameter)
                continue
            for other, sibling in fresh.items():
                if _overlap(result, sibling):
                    yield _finding(
                        f"returns {name} in the memory of {other}", "allocate each output"
                    )
            if result.data_ptr() in self._earlier:
                yield _finding(
                    f"returns {name} in the memory of an earlier call's output",
                    "the next call overwrites a result still in use; allocate one in each call",
                )
            fresh[name] = result
        self._hold(list(fresh.values()))

    def _of_input(self, name: str, parameter: str) -> Iterator[Finding]:
        declared = self._parameters[parameter]
        if not declared.aliased:
            yield _finding(
                f"returns {name} in the memory of its input {parameter}, against its schema",
                f"return a copy, or declare the alias: (Tensor(a) {parameter}) -> Tensor(a)",
                # The caller of an op that works in place expects its argument back.
                "warning" if declared.mutated else "error",
            )

    def _hold(self, results: list[torch.Tensor]) -> None:
        if self._held_bytes > _HELD_BYTES:
            self._earlier.clear()
            self._held_bytes = 0
        for result in results:
            self._earlier[result.data_ptr()] = result
            self._held_bytes += result.nbytes


def _starts_in(tensor: torch.Tensor, dense: torch.Tensor) -> bool:
    return 0 <= tensor.data_ptr() - dense.data_ptr() < dense.nbytes


def _overlap(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Strided outputs that are cut from one buffer interleave, and share no element."""
    if one.is_contiguous() and other.is_contiguous():
        return _starts_in(one, other) or _starts_in(other, one)
    return one.data_ptr() == other.data_ptr()


def _finding(message: str, hint: str, severity: Severity = "error") -> Finding:
    return Finding("memory", severity, message, message, (("hint", hint),))
