"""Arguments that the op changed though its schema does not say so."""

from collections.abc import Iterator

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.compare import differing
from opharness.compare.error_patterns import locate
from opharness.results import Finding, Label


def check(call: Call) -> Iterator[Finding]:
    op = call.trial.suite.op
    writable = {one.name for one in op.parameters if one.mutated}
    pairs = list(zip(call.arguments.tensors, call.bases, strict=True))
    written = {one.parameter: None for one, base in pairs if one.moved or base is not one.sent}
    for placed, base in pairs:
        name, declared = placed.parameter, placed.parameter in writable
        how = f"in the schema as Tensor(a!) {name}"
        if op.is_function and written and not declared:
            how = f"in the suite: {op.signature_line(*written)}"
        mend = (Label.HINT, f"work on a copy, or declare it {how}")
        if not declared and placed.moved:
            message = f"changes the shape, strides or storage of its input {placed.name}"
            yield Finding(Check.MEMORY, "error", message, f"reshapes input {name}", (mend,))
        if base is placed.sent or (declared and placed.view is None):
            continue
        if (changed := differing(base, placed.sent)) is None:
            continue
        changed = changed.contiguous()
        own = placed.within(changed)
        if not declared and (count := int(own.count_nonzero())):
            message = (
                f"changes {count:,} of {own.numel():,} elements of its input {placed.name}, "
                "which the schema says is only read"
            )
            where = (Label.WHERE, locate(own.contiguous(), base.itemsize, call.blocks).text)
            yield Finding(Check.MEMORY, "error", message, f"changes input {name}", (where, mend))
        own.fill_(False)
        if count := int(changed.count_nonzero()):
            message = f"overwrites {count:,} elements that lie beside the view {placed.name}"
            hint = "follow the view's strides and length, or write to a copy and copy_ it back"
            yield Finding(Check.MEMORY, "error", message, f"writes beside {name}").with_hint(hint)
