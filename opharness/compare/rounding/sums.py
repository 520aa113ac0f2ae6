"""The spread of sums and matrix products. Their accumulators keep the working precision."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from opharness.compare.formats import all_finite
from opharness.compare.rounding.arithmetic import DEVIATIONS, rounding_of
from opharness.compare.rounding.shadows import Block, Shadows, Untraceable, blocks, store_root
from opharness.compare.rounding.step import Step
from opharness.compare.rounding.zero_points import GROUP

REDUCTIONS = {"sum", "mean", "cumsum"}
SCATTERED = {"index_add", "scatter_add", "index_put"}  # the last, if it accumulates
_ADDED = ("self", "source", "src", "values")
_CUBE_WIDTH = 16  # terms that a matmul adds up before it can store anything
_PRODUCT_BLOCK = 1 << 18  # elements; smaller ones would slow the matmul itself

Product = Callable[[Tensor, Tensor], Tensor]


def total(shadows: Shadows, step: Step) -> Tensor:
    result: Tensor = step.run()
    added = {key: value for key, value in step.arguments.items() if key in _ADDED}
    if step.arguments.get("alpha", 1) != 1:
        raise Untraceable
    in_float64 = {"dtype": torch.float64} if step.name in REDUCTIONS else {}

    def squares_of(each: Callable[[Tensor], Tensor]) -> Tensor:
        """The same sum, of the squares of what `each` makes of the terms."""
        if step.name in ("sum", "mean"):  # with no temporary of the terms' size
            where = step.arguments.get("dim") or None, step.arguments.get("keepdim", False)
            root: Tensor = torch.linalg.vector_norm(each(step.first).double(), 2, *where)
            return root.square_() * scale**2
        terms = {key: each(one).double().square() for key, one in added.items()}
        found: Tensor = step.run(**terms, **in_float64)
        return found

    count: Tensor | float = step.first.numel() / max(result.numel(), 1)
    scale = 1 / max(count, 1) if step.name == "mean" else 1
    origin = shadows.origin(*added.values())
    shadows.set_origin(result, origin.after_step(0))
    if not result.is_floating_point():  # flips add in full, as of the nibbles in a word
        flips = {key: shadows.spread_or_zeros(one).double() for key, one in added.items()}
        shadows.writable(result).copy_(step.run(**flips, **in_float64))
        return result

    if step.name not in ("sum", "mean"):
        count = squares_of(lambda terms: torch.ones((), dtype=torch.float64).expand(terms.shape))
    squares = squares_of(lambda terms: terms)
    atomic = None if step.name == "mean" else shadows.arithmetic.atomic
    variance = _accumulated(shadows, result.double(), squares, count, atomic, count)
    if any(shadows.spread(one) is not None for one in added.values()):
        variance += squares_of(shadows.spread_or_zeros)
    wide = shadows.wide_sums and result.itemsize > 2
    variance += shadows.rounding(result.double(), None if wide else shadows.step_grain(origin)) ** 2
    variance += squares * shadows.arithmetic.step**2
    _store(shadows, result, variance, shadows.writable(result), count if atomic else 0)
    return result


def matmul(shadows: Shadows, step: Step) -> Tensor:
    return _product(shadows, step, torch.matmul, step.first.shape[-1])


def convolution(shadows: Shadows, step: Step) -> Tensor:
    """With no bias."""

    def convolve(data: Tensor, weight: Tensor) -> Tensor:
        found: Tensor = step.run(input=data, weight=weight)
        return found

    weight = step.arguments["weight"]
    count = weight.numel() // max(weight.shape[bool(step.arguments["transposed"])], 1)
    return _product(shadows, step, convolve, count)


def _product(shadows: Shadows, step: Step, multiply: Product, count: int) -> Tensor:
    """`count` is of the terms in each element."""
    result: Tensor = step.run()
    left, right = step.tensors
    by_rows = multiply is torch.matmul
    origin = shadows.origin(left, right)
    shadows.set_origin(result, origin.after_step())
    if not result.is_floating_point():
        raise Untraceable
    if result.numel() == 0:
        return result
    finite = all_finite(result)
    if not finite:
        _skip_masked(shadows, multiply, left, right, result)

    def squares(tensor: Tensor) -> Tensor:
        squared = tensor.double().square()
        return squared if finite else squared.nan_to_num_(0, 0)

    def variance(operand: Tensor, block: Block, squared: Tensor) -> Tensor | None:
        """A Cube unit takes its operands in the inputs' dtype, however they were computed."""
        spread, terms = shadows.spread(operand), shadows.terms(operand)
        carried = None if spread is None else spread[block].double().square()
        if not (origin.grain and shadows.origin(operand).computed):
            return carried
        # Two products in a row may be taken in the other order, as latent attention does.
        floor = squared if terms is None else squared.maximum(squares(terms[block]))
        floor = floor * rounding_of(origin.grain) ** 2
        if squared.numel() and squared.amax() > (most := torch.finfo(origin.grain).max ** 2):
            floor.masked_fill_(squared > most, math.inf)
        return floor if carried is None else floor.clamp_min_(carried)

    # What the accumulator adds for each squared term, in one product with what is carried.
    atomic = shadows.arithmetic.atomic
    zero, one = torch.zeros((), dtype=torch.float64), torch.ones((), dtype=torch.float64)
    adds = max(count / _CUBE_WIDTH, min(count, _CUBE_WIDTH))
    per_term = float(_accumulated(shadows, zero, one, count, atomic, adds))
    per_term += shadows.arithmetic.step**2
    right_squares = squares(right)
    right_variance = variance(right, (), right_squares)
    spread = shadows.writable(result)
    noisy_left = shadows.spread(left) is not None or shadows.origin(left).computed
    plain = origin.grain and not noisy_left and right_variance is None
    terms = shadows.writable(result, terms=True) if plain else None
    # A short sum, or one row or column, is a vector unit's work, which may round each product.
    by_vector = by_rows and (count < _CUBE_WIDTH or 1 in result.shape[-2:])
    if plain and by_vector:
        per_term += rounding_of(shadows.step_grain(origin)) ** 2
    if noisy_left:
        shadows.share(result.shape[-1])
    if right_variance is not None:
        shadows.share(result.shape[-2])
        right_variance.add_(right_squares, alpha=per_term)

    rows = _PRODUCT_BLOCK // max(count, result.shape[-1])
    for block in blocks(result.shape[:-1], max(rows, 64)) if by_rows else [()]:
        batch = block[:1] if result.dim() == 3 else ()
        left_squares, values = squares(left[block]), result[block].double()
        left_variance = variance(left, block, left_squares)
        found = _accumulated(shadows, values, zero, count, atomic, adds)
        if right_variance is not None:
            weights = left_squares
            if by_rows and shadows.has_zero_points:  # one error meets a whole group's sum
                mean = left[block].double().nan_to_num(0, 0, 0).mean(-1, keepdim=True)
                weights = left_squares + mean.square_().mul_(min(count, GROUP) - 1)
            found += multiply(weights, right_variance[batch])
        if left_variance is not None:
            left_variance.add_(left_squares, alpha=per_term)
            found += multiply(left_variance, right_squares[batch])
        elif right_variance is None:
            summed = multiply(left_squares, right_squares[batch])
            found.add_(summed, alpha=per_term)
            if terms is not None:
                terms[block] = summed.sqrt_()
        found += shadows.rounding(values, shadows.step_grain(origin)).square_()
        _store(shadows, values, found, spread[block], adds)
    return result


def _accumulated(
    shadows: Shadows,
    result: Tensor,
    squares: Tensor,
    count: Tensor | float,
    atomic: torch.dtype | None,
    adds: Tensor | float,
) -> Tensor:
    """The variance from rounding each partial sum, in the worst order: one term after another."""
    size = result.square()
    variance = (size + squares).mul_(count * rounding_of(shadows.arithmetic.working) ** 2)
    if atomic:
        walk = adds * rounding_of(atomic) ** 2
        # A long sum of one sign stalls, once its terms are under half of its last place.
        variance += (size / 3 + squares / 2) * walk + size * (adds * walk) ** 2
    return variance


def _skip_masked(
    shadows: Shadows, multiply: Product, left: Tensor, right: Tensor, result: Tensor
) -> None:
    """Leaves out each term that is zero times NaN or infinity."""
    spoiled = multiply((~left.isfinite()).double(), (right != 0).double())
    spoiled += multiply((left != 0).double(), (~right.isfinite()).double())
    clean = multiply(*(one.double().nan_to_num(0, 0, 0) for one in (left, right)))
    result.copy_(torch.where(spoiled > 0, result, clean))
    shadows.skipped = shadows.loose_infinities = True


def _store(
    shadows: Shadows, values: Tensor, variance: Tensor, spread: Tensor, adds: Tensor | float
) -> None:
    if atomic := shadows.arithmetic.atomic:  # a partial sum may overflow, though the whole does not
        room = (torch.finfo(atomic).max * rounding_of(atomic) / DEVIATIONS) ** 2 * adds
        variance.masked_fill_((variance > room) & (room > 0), math.inf)
    if (beyond := shadows.beyond(values)) is not None:
        variance.masked_fill_(beyond, 0)
    store_root(variance.nan_to_num_(math.inf, math.inf), spread)
