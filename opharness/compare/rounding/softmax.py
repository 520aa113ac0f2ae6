"""The spread of a softmax. Step by step it would be too wide, as errors cancel in the division."""

import math

import torch
from torch import Tensor

from opharness.compare.rounding.arithmetic import DEVIATIONS, JUMP, ROUNDING
from opharness.compare.rounding.shadows import BLOCK, Shadows, blocks
from opharness.compare.rounding.step import Step

SHORT_ROW = 16  # scores; fewer than fill a vector register


def softmax(shadows: Shadows, step: Step) -> Tensor:
    result: Tensor = step.run()
    origin = shadows.origin(step.first)
    shadows.set_origin(result, origin.after_step())
    if result.numel() == 0:
        return result

    def rows(tensor: Tensor) -> Tensor:
        return (tensor if tensor.dim() else tensor[None]).movedim(step.arguments["dim"], -1)

    carried, spread = shadows.spread(step.first), rows(shadows.writable(result))
    width, eps = spread.shape[-1], torch.finfo(shadows.arithmetic.working).eps
    shadows.share(width)
    for block in blocks(spread.shape[:-1], max(BLOCK // width, 1)):
        scores, weights = rows(step.first)[block].double(), rows(result)[block]
        peak = scores.amax(-1, keepdim=True)
        hidden = peak < -(eps**-2)  # all of the row lies under a mask, as padding does
        masked = hidden & (scores == -math.inf).any(-1, True) if hidden.any() else hidden
        if masked.any():  # with no term at all, it is 0/0
            weights.masked_fill_(masked, 0)
            shadows.divides_zeros = True
        if not peak.isfinite().all():
            # Torch's own attention gives zeros for inf/inf, and for a short row of only NaN.
            lost = ~scores.isfinite().any(-1) & (scores.isnan().sum(-1) <= SHORT_ROW)
            weights.masked_fill_((lost | (scores == math.inf).any(-1))[..., None], 0)
            shadows.skipped = True
        errors = scores.abs().mul_(shadows.arithmetic.step)
        errors = errors.masked_fill_(~(errors < 1 / eps**2), 0).square_()  # not a mask's
        if carried is not None:
            errors += rows(carried)[block].double().square()
        variance = _moved(scores, weights.double(), errors).square_()
        variance += shadows.rounding(weights.double(), shadows.step_grain(origin)).square_()
        # The sum, and subtracting its logarithm from large scores in place of dividing by it.
        shared = (ROUNDING * eps) ** 2 * (width + peak.square().clamp_max(eps**-2))
        variance = variance.addcmul_(weights.double().square(), shared).sqrt_()
        variance.nan_to_num_(0, math.inf).masked_fill_(hidden, 1)
        spread[block] = variance.masked_fill_(masked, math.inf)
    return result


def _moved(scores: Tensor, weights: Tensor, errors: Tensor) -> Tensor:
    """The weights' spread, given the variance of each score."""
    together = (weights.square() * errors).nan_to_num_(0, math.inf).sum(-1, keepdim=True)
    reach = (errors * (1 - 2 * weights)).add_(together).clamp_min_(0).sqrt_().mul_(DEVIATIONS)
    reach.nan_to_num_(math.inf, math.inf)
    # Not a slope: among large scores, a weight of nothing may be one rounding from the lead.
    moved = scores.log_softmax(-1).add_(reach).nan_to_num_(0).clamp_max_(0).exp_().sub_(weights)
    moved /= reach.clamp_max_(1).mul_(JUMP - DEVIATIONS).add_(DEVIATIONS)
    leads = weights > 0.5
    rest = moved.masked_fill(leads, 0).square_().sum(-1, keepdim=True).sqrt_()
    return moved.maximum(leads * rest)
