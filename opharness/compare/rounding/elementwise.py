"""The spread of an elementwise step's result: its operands', carried through, and its own."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from opharness.compare.rounding.arithmetic import DEVIATIONS, JUMP, MASK, coarsest, rounding_of
from opharness.compare.rounding.shadows import Block, Shadows, blocks, store_root
from opharness.compare.rounding.softmax import SHORT_ROW
from opharness.compare.rounding.step import Step
from opharness.compare.rounding.zero_points import keep_zero_point

ADDITIONS = {"add", "sub", "rsub"}
DIVISIONS = {"div", "reciprocal"}
DECISIONS = {"round", "floor", "ceil", "trunc", "sign", "sgn", "floor_divide"}
EXACT = DECISIONS | {
    *("abs", "neg", "relu", "maximum", "minimum", "fmax", "fmin", "copysign", "nan_to_num"),
    *("clamp", "clamp_min", "clamp_max", "hardtanh", "threshold", "where", "masked_fill"),
}
# A vector unit has exp and ln, and builds these from a sum such as exp(x) - 1.
BUILT_AROUND_ONE = {
    *("tanh", "sinh", "asinh", "atanh", "erf", "erfc"),
    *("elu", "selu", "celu", "gelu", "mish", "softplus", "log_sigmoid_forward"),
}
_FEW_ADDITIONS = 2  # as of a residual and a bias; more in a row are a sum


@dataclass(frozen=True)
class _Operand:
    """One block of it, in a wide dtype."""

    values: Tensor
    spread: Tensor | None


def elementwise(shadows: Shadows, step: Step) -> Tensor:
    exponent = step.arguments.get("exponent")
    if step.name == "pow" and not isinstance(exponent, Tensor) and exponent == 2:
        step = Step(torch.ops.aten.mul.Tensor, {"self": step.first, "other": step.first})
    result: Tensor = step.run()
    rule = _Rule(shadows, step, result)
    shadows.set_origin(result, rule.origin)
    if result.numel() and rule.matters:
        spread = shadows.writable(result)
        for block in blocks(result.shape):
            store_root(rule.variance(block), spread[block])
        if (rule.decides or not rule.rounds) and not spread.amax():
            shadows.forget(result)
    keep_zero_point(shadows, step, result)
    return result


class _Rule:
    def __init__(self, shadows: Shadows, step: Step, result: Tensor) -> None:
        self._shadows, self._step, self._result = shadows, step, result
        self._name = name = "floor_divide" if step.arguments.get("rounding_mode") else step.name
        self._divisor = {"div": "other", "reciprocal": "self"}.get(name, "")
        self._casts = name == "to_copy"
        self._basic = name in ADDITIONS | DIVISIONS | {"mul"} and result.is_floating_point()
        self._operands = {
            key: value
            for key, value in step.arguments.items()
            if isinstance(value, Tensor) or (self._basic and key == "other")
        }
        self.decides = name in DECISIONS or result.itemsize == 1 or not result.is_floating_point()
        self.rounds = not self.decides and name not in EXACT
        origin = shadows.origin(*self._operands.values())
        self._grain = shadows.step_grain(origin)
        if narrow := coarsest(result.dtype):  # the reference itself rounds here
            self._grain = narrow if self._casts else coarsest(narrow, self._grain)
        elif self._casts:
            self.rounds = False
        self.origin = replace(origin, grain=coarsest(origin.grain, narrow), is_peak=False)
        if name in ADDITIONS:
            self.origin = replace(self.origin.after_step(0), additions=origin.additions + 1)
        elif self.rounds and not self._casts:
            self.origin = self.origin.after_step()
        self._adds_flips = not result.is_floating_point() or (name in ADDITIONS and origin.is_whole)
        was_whole = self._casts and not step.first.is_floating_point()
        if name in DECISIONS or self._adds_flips or was_whole:
            self.origin = replace(self.origin, is_whole=True)
        # Written out in float32, a running sum and a softmax's shift are held to it.
        self._shifts = name == "sub" and shadows.origin(step.arguments["other"]).is_peak
        runs_on = self.origin.additions > _FEW_ADDITIONS
        if shadows.wide_sums and not narrow and (runs_on or self._shifts):
            self._grain = None
        self._spreads = {key: self._spread_of(key) for key in self._operands}

    @property
    def matters(self) -> bool:
        """False if the result is surely exact."""
        may_cast_nan = self._casts and self.decides and self._step.first.is_floating_point()
        return self.rounds or may_cast_nan or any(one is not None for one in self._spreads.values())

    def variance(self, block: Block) -> Tensor:
        operands = {key: self._operand(key, block) for key in self._operands}
        result = self._result[block].double()
        carried = self._carried(operands, result)
        if self._casts and self.decides and not self._result.is_floating_point():
            # What a NaN or an infinity becomes as an integer is up to the chip.
            undefined = ~operands["self"].values.isfinite() & (self._result.dtype != torch.bool)
            return carried.masked_fill_(undefined, math.inf)
        if not self.rounds:
            return carried
        variance = carried.add_(self._own(operands, result, carried).square_())
        if (beyond := self._shadows.beyond(result)) is not None:
            variance.masked_fill_(beyond, 0)
            for one in operands.values():
                if one.spread is not None:
                    variance.masked_fill_(beyond & one.spread.isinf(), math.inf)
            if self._basic:
                self._skip_nan(block, [one.values for one in operands.values()], variance)
        return variance

    def _spread_of(self, key: str) -> Tensor | None:
        value, shadows = self._operands[key], self._shadows
        # A softmax may subtract any number, so the error of its maximum cancels.
        if self._shifts and key == "other":
            return None
        if (spread := shadows.spread(value)) is not None and spread.numel():
            shadows.share(self._result.numel() / spread.numel())
        return spread

    def _operand(self, key: str, block: Block) -> _Operand:
        def part(tensor: Tensor) -> Tensor:
            """What is broadcast stays small."""
            whole = tensor.expand(self._result.shape)[block]
            return whole[tuple(slice(None if step else 1) for step in whole.stride())]

        given, shadows = self._operands[key], self._shadows
        is_tensor = isinstance(given, Tensor)
        values = part(given) if is_tensor else torch.tensor(given, dtype=torch.float64)
        if self._basic or values.is_floating_point():
            values = values.double()
        elif values.dtype != torch.bool:
            values = values.long()
        whole = self._spreads[key]
        spread = None if whole is None else part(whole).double()

        def at_least(floor: Tensor) -> Tensor:
            return floor if spread is None else spread.maximum(floor)

        if self._basic and self._grain and shadows.origin(given).grain is None:
            # A constant, or a float32 tensor, may be rounded before it meets 16-bit values.
            spread = at_least((values.to(self._grain) - values).abs_().nan_to_num_(0, 0))
        if (terms := self._scaled_terms(key)) is not None:
            grain = coarsest(shadows.origin(given).grain, self._grain)
            spread = at_least(part(terms).double() * rounding_of(grain))
        if self.rounds and not (self._basic or self._casts) and values.is_floating_point():
            # As when exp(x) is built from x times a constant.
            spread = at_least(values.abs().mul_(shadows.arithmetic.step).nan_to_num_(0, 0))
        return _Operand(values, spread)

    def _scaled_terms(self, key: str) -> Tensor | None:
        """A factor may be applied to each term of a sum, which is then rounded."""
        others = [one for name, one in self._operands.items() if name != key]
        scaled = self._name in ("mul", "div") and all(
            self._shadows.spread(one) is None or one.numel() < self._result.numel()
            for one in others
        )
        return self._shadows.terms(self._operands[key]) if scaled else None

    def _carried(self, operands: dict[str, _Operand], result: Tensor) -> Tensor:
        total = torch.zeros_like(result)
        whole = self._adds_flips  # in full, as of two nibbles, or a value and its zero point
        for key, one in operands.items():
            if one.spread is None:
                continue
            if self._basic and self._name in ADDITIONS:
                moved = one.spread * self._factor(key)
            elif self._basic and self._name == "mul":
                other = operands["other" if key == "self" else "self"]
                # The second part counts where both factors are mostly error, as in a square.
                reach = other.values.abs()
                reach = reach if other.spread is None else reach.add(other.spread, alpha=JUMP)
                moved = (one.spread * reach).nan_to_num_(0, math.inf)
                if self._operands["self"] is self._operands["other"]:  # they err together
                    return moved.mul_(2).square_().expand(result.shape).contiguous()
            elif self._basic and self._name == "div" and key == "self":
                moved = (one.spread / operands["other"].values).nan_to_num_(0, math.inf, math.inf)
            else:
                moved = self._moved(key, operands)
            total.add_(moved) if whole else total.addcmul_(moved, moved)
        return total.square_() if whole else total

    def _factor(self, key: str) -> float:
        scaled = "self" if self._name == "rsub" else "other"
        return float(self._step.arguments.get("alpha", 1)) if key == scaled else 1.0

    def _moved(self, key: str, operands: dict[str, _Operand]) -> Tensor:
        """By moving one operand as far as it is allowed, either way."""
        values, spread = operands[key].values, operands[key].spread
        assert spread is not None
        plain = {name: one.values for name, one in operands.items()}
        jumps = self.decides or not values.is_floating_point()
        if values.dtype == torch.bool:
            shifted = [values ^ (spread > 0)]
        elif values.is_floating_point():
            shifted = [values.add(spread, alpha=sign * DEVIATIONS) for sign in (1, -1)]
        else:
            reach = (JUMP * spread).nan_to_num(0, 0).round().long()
            shifted = [values + reach, values - reach]
        if self._name in ("eq", "ne") and "other" in plain and values.is_floating_point():
            near = (plain["self"] - plain["other"]).abs() < DEVIATIONS * spread
            return near.double() / JUMP

        here = self._evaluate(plain)
        up, down = (self._evaluate(plain | {key: one}) for one in (shifted[0], shifted[-1]))
        moved = (up - here).abs_().maximum((down - here).abs_())
        if moved.amax().isnan():
            same = (up == here) & (down == here) | here.isnan()
            moved = moved.nan_to_num_(math.inf, math.inf).masked_fill_(same, 0)
        moved /= JUMP if jumps else DEVIATIONS
        if not values.is_floating_point():
            return moved.masked_fill_(spread.isinf(), math.inf)
        if key == self._divisor:
            return moved.masked_fill_(values.abs() < DEVIATIONS * spread, math.inf)
        if self._casts and self.decides and not self._result.is_floating_point():
            decided = (values == here) & (spread >= 1 / DEVIATIONS)  # by a `round` before the cast
            return torch.where(decided, spread, moved)
        return moved

    def _evaluate(self, operands: dict[str, Any]) -> Tensor:
        dtype = self._result.dtype
        if not self._casts:
            result: Tensor = self._step.run(**operands)
        elif dtype == torch.bool or (dtype.is_floating_point and self.decides):
            result = operands["self"].to(dtype)
        else:  # with no wrapping round at the end of the range
            result = operands["self"].double().trunc() if self.decides else operands["self"]
        return result.double()

    def _own(self, operands: dict[str, _Operand], result: Tensor, carried: Tensor) -> Tensor:
        shadows, name = self._shadows, self._name
        own = shadows.rounding(result, self._grain)
        if name in BUILT_AROUND_ONE:
            return own.add_(torch.finfo(shadows.arithmetic.working).eps)
        if not (self._basic or self._casts):
            return own
        if name in ADDITIONS:
            for key, one in operands.items():
                # Additions may come in any order, and `alpha` is a step of its own.
                size = one.values * (factor := self._factor(key))
                own = own.maximum(shadows.rounding(size, self._grain if factor != 1 else None))
        if carried.amin() > 0 or shadows.origin(self._operands.get(self._divisor)).computed:
            return own  # a kernel may fold a constant into a divisor that it computes
        exact = (carried == 0) & (result.to(self._grain or shadows.arithmetic.working) == result)
        if name in DIVISIONS:
            # A kernel may multiply by the reciprocal.
            exact &= operands[self._divisor].values.frexp().mantissa.abs() == 0.5
        return own.masked_fill_(exact, 0)

    def _skip_nan(self, block: Block, values: list[Tensor], variance: Tensor) -> None:
        """Puts a number where the NaN comes from a masked-out term, or from 0/0."""
        result, shadows = self._result[block], self._shadows
        left, right = values[0], values[-1]
        if self._name in DIVISIONS:
            shadows.divided_by_zero |= bool((right == 0).any())
        if self._name == "div":
            skipped = free = (left == 0) & (right == 0)
        elif self._name == "mul":
            skipped = (left == 0) | (right == 0)
            free = skipped & (left.isinf() | right.isinf()) & shadows.divided_by_zero
        elif self._name == "add":
            mask = left.fmin(right)
            skipped = (mask <= MASK) & ~(result < math.inf)
            shadows.skipped |= bool(skipped.any())
            result.copy_(torch.where(skipped, mask, result))
            return
        elif self._shifts:  # a softmax by hand, on the rows that `softmax` too takes for masked
            short = self._result.dim() > 0 and self._result.shape[-1] <= SHORT_ROW
            skipped = right.isinf() | (~left.isfinite() & short) | (left == math.inf).any(-1, True)
            free = torch.tensor(False)
        else:
            return
        skipped = skipped & result.isnan()
        shadows.skipped |= bool(skipped.any())
        shadows.divides_zeros |= bool(free.any())
        result.masked_fill_(skipped, -math.inf if self._shifts else 0)
        variance.masked_fill_(free, math.inf)
