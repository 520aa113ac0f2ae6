"""The op's gradients against the reference's."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction

from opharness.check_table import Check
from opharness.checks.calling.call import Call
from opharness.checks.calling.examination import Examination
from opharness.checks.memory import bounds
from opharness.checks.reference_gradients import Gradients, backward, expected_gradients
from opharness.compare import Context, Expected, compare, differing, flatten
from opharness.compare.comparison import Comparison
from opharness.compare.standards.auto import Auto
from opharness.device.faults import Refusal, Skip
from opharness.inputs.placement import Upload, copy_to
from opharness.inputs.poison import POISON
from opharness.results import Cause, Finding

_NO_BACKWARD = "the function has no backward of its own"


@dataclass(frozen=True)
class _Pass:
    when: str  # for the message
    leaves: list[str]  # the inputs that need a gradient
    upload: Upload  # lays out the incoming gradient


def check(exam: Examination) -> None:
    if any(one.mutated for one in exam.suite.op.parameters):
        raise Skip("gradients are not checked for an op that writes to its arguments")
    if (call := exam.plain_call()) is None:
        return
    floats = (one for one in call.arguments.tensors if one.tensor.is_floating_point())
    if not (names := [one.name for one in floats if one.tensor.itemsize > 1]):
        raise Skip("the op takes no floating-point tensor")
    rng = torch.Generator().manual_seed(exam.seed % 2**32)
    weights = [  # an incoming gradient for each floating-point output
        torch.randn(one.shape, generator=rng).to(one.dtype)
        if one is not None and one.is_floating_point()
        else None
        for one in call.outputs
    ]
    # Autograd passes on whatever layout it has: after a sum(), that is one value expanded.
    uniform = [None if one is None else torch.full_like(one, 0.75) for one in weights]
    varied = [
        _Pass("", names, copy_to),
        _Pass(" when the incoming gradient is not contiguous", names, _strided),
    ]
    if len(names) > 1:
        alone = dict.fromkeys((names[0], names[-1]))
        varied += [_Pass(" when no other input needs one", [name], copy_to) for name in alone]
    expanded = [_Pass(" when the incoming gradient is expanded", names, _expanded)]
    tolerance = exam.suite.tolerance(exam.case.dtype, 0, "")
    standard = Auto(tolerance.rtol or 0, tolerance.atol or 0)
    for incoming, passes in ((weights, varied), (uniform, expanded)):
        known: dict[str, Expected] = {}
        for one in passes:
            found, used = _of_op(exam, call, incoming, one)
            known = known or expected_gradients(exam.trial, names, used)
            compared = [
                _compare(name, gradient, known[name], one.when, standard)
                for name, gradient in zip(one.leaves, found, strict=True)
            ]
            exam.report(error for each in compared for error in each.errors)
            if not one.when:  # the other passes only vary this one
                _weigh(exam, compared)
            if exam.failed:
                return


def _of_op(
    exam: Examination, call: Call, weights: Gradients, way: _Pass
) -> tuple[Gradients, list[Tensor | None]]:
    """The op's gradients, and the weights less those of outputs that it does not differentiate."""
    arguments = exam.place(exam.trial)
    leaves = [one.tensor.requires_grad_() for one in arguments.tensors if one.name in way.leaves]
    card = exam.device.torch_device
    incoming = [None if one is None else way.upload(one, card) for one in weights]
    refused = None
    with exam.heap.poisoning(exam.suite.op.name, POISON), torch.enable_grad():
        results = _forward(exam, arguments.values)
        try:
            with exam.subject.watched():
                gradients = backward(results, incoming, leaves)
        except Refusal as refusal:
            if exam.suite.op.is_function and "no autograd formula was registered" in str(refusal):
                raise Skip(_NO_BACKWARD) from None
            refused = Refusal(f"in its backward pass, {refusal}")
    exam.subject.wait()
    after = Call.read(exam.trial, arguments, results, call.blocks)
    exam.report_misuse(bounds.check(exam.heap.breaches(), after, card.type == "npu"))
    for sent, kept in zip(weights, incoming, strict=True):
        if sent is not None and kept is not None and differing(kept.cpu(), sent) is not None:
            message = "has a backward that overwrites the incoming gradient"
            hint = "other nodes of the graph may share that tensor; write to a new one"
            exam.report_misuse(
                [Finding(Check.GRADIENTS, "error", message, message).with_hint(hint)]
            )
    if refused:
        raise refused
    used = [
        weight if result is not None and result.requires_grad else None
        for weight, result in zip(weights, results, strict=True)
    ]
    if all(weight is None for weight in used) and not way.when:
        raise Skip("no output of the op takes part in autograd")
    return [None if one is None else one.cpu() for one in gradients], used


def _forward(exam: Examination, arguments: dict[str, Any]) -> list[Tensor | None]:
    """A plain function need not be differentiable, unless it has a backward of its own."""
    is_function = exam.suite.op.is_function
    try:
        results = flatten(exam.subject.launch(arguments, exam.case.block_dim))
    except Refusal as refusal:
        if is_function:
            raise Skip(f"the function takes no input that needs a gradient: {refusal}") from None
        raise
    if is_function and not _has_own_backward(results):
        raise Skip(_NO_BACKWARD)
    return results


def _has_own_backward(results: list[Tensor | None]) -> bool:
    """Whether a step's backward is the user's, and no registered op among the steps lacks one."""
    waiting = [one.grad_fn for one in results if one is not None]
    nodes = set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes.add(node)
            waiting += (earlier for earlier, _ in node.next_functions)
    written = (isinstance(one, BackwardCFunction) or "CppNode" in one.name() for one in nodes)
    return any(written) and not any("NotImplemented" in one.name() for one in nodes)


def _strided(weights: Tensor, card: torch.device) -> Tensor:
    return torch.stack([weights, -weights], dim=-1).to(card)[..., 0]


def _expanded(weights: Tensor, card: torch.device) -> Tensor:
    """The other elements of its storage are NaN, for an op that takes it to be dense."""
    base = torch.full((weights.numel() + 1,), torch.nan, dtype=weights.dtype)
    base[:1] = weights.flatten()[0] if weights.numel() else 0
    return base.to(card)[0].expand(weights.shape)


def _weigh(exam: Examination, compared: list[Comparison]) -> None:
    """The case is for the gradients, so a telling forward pass does not make up for them."""
    proof = max(one.proof for one in compared)
    if proof.is_vacuous and not exam.proof.is_vacuous:
        exam.proof = proof
    exam.report(one for each in compared for one in each.findings if one.cause == Cause.ZEROS_PASS)


def _compare(
    name: str, actual: Tensor | None, expected: Expected, when: str, standard: Auto
) -> Comparison:
    def reworded(found: Finding) -> Finding:
        if found.severity == "warning":
            return replace(found, message=f"{found.message} as the gradient for {name}")
        if actual is None:
            hint = f"return one from the backward, or detach {name} in the reference"
            message = f"gives no gradient for {name}, though the result depends on it"
            return Finding(Check.GRADIENTS, "error", message, f"none for {name}").with_hint(hint)
        message = f"has a gradient for {name} that {found.message}{when}"
        return replace(found, message=message, cause=f"wrong for {name}{when}")

    given = torch.zeros(expected.shape, dtype=expected.dtype) if actual is None else actual
    context = Context(Check.GRADIENTS, bias=False, standard=standard)
    comparison = compare(given, expected, None, context)
    return replace(comparison, findings=tuple(map(reworded, comparison.findings)))
