"""A kernel may dequantise (w - zero) * scale as w * scale - zero * scale."""

from torch import Tensor

from opharness.compare.rounding.shadows import Shadows, blocks
from opharness.compare.rounding.step import Step

GROUP = 128  # weights that usually share a zero point, and so its rounding
_BYTE = 255  # larger whole numbers are positions or counts, and no quantised values


def keep_zero_point(shadows: Shadows, step: Step, result: Tensor) -> None:
    """Notes the terms of a difference of quantised values, for the scale that may follow."""
    if step.name == "to_copy" and (terms := shadows.terms(step.first)) is not None:
        if shadows.origin(step.first).is_whole:
            shadows.writable(result, terms=True).copy_(terms)
    elif step.name == "sub" and result.numel() and _is_quantised(shadows, step.first):
        shadows.has_zero_points = True
        weights, terms = step.first.expand(result.shape), shadows.writable(result, terms=True)
        for block in blocks(result.shape):
            weight = weights[block].double()
            terms[block] = weight.hypot(weight - result[block])


def _is_quantised(shadows: Shadows, tensor: Tensor) -> bool:
    whole = not tensor.is_floating_point() or shadows.origin(tensor).is_whole
    return whole and all(abs(float(end)) <= _BYTE for end in tensor.aminmax())
