"""A suite that has been checked against its op's schema."""

from dataclasses import dataclass, field
from typing import Literal

from opharness.check_table import Allocator, Check
from opharness.metrics import Metric
from opharness.ops.schema import OpInfo
from opharness.suite import dtypes
from opharness.suite.case import Case
from opharness.suite.expression import Expression
from opharness.suite.space import Space
from opharness.suite.tolerance import Tolerance, ToleranceRule


@dataclass(frozen=True)
class TimingSettings:
    cache: Literal["cold", "warm"] | None = None  # None leaves it to the device
    budget_s: float = 1.0
    threshold: float = 0.05
    baseline: str | None = None  # an op's name, or "module:function"
    flops: Expression | None = None
    thresholds: tuple[tuple[Metric, float], ...] = ()  # of the other metrics, where they are given


@dataclass(frozen=True)
class Suite:
    op: OpInfo
    path: str = ""  # relative to the project root, for messages
    inferred: bool = False  # guessed by the harness, for an op with no suite
    space: Space = field(default_factory=Space)
    calls: tuple[Case, ...] = ()  # given whole, beside those that the sweep makes of `space`
    reference: str | None = None  # "module:function" or "aten::add"
    timeout: float = 60.0
    block_dim_argument: str | None = None
    inputs: str | None = None  # "module:function"
    compare: str | None = None  # "module:function"
    nondeterministic: bool = False
    checks_off: frozenset[Check] = frozenset()
    tolerances: tuple[ToleranceRule, ...] = ()
    timing: TimingSettings = TimingSettings()

    @property
    def block_dims(self) -> tuple[int | str, ...]:
        """As [sweep] lists them."""
        return tuple(one for one in self.space.block_dims if one is not None)

    @property
    def needs_block_dim(self) -> bool:
        """Whether every call must give the blockDim argument, if only as None."""
        name = self.block_dim_argument
        return any(one.name == name and not one.has_default for one in self.op.parameters)

    def runs(self, check: Check) -> bool:
        return check not in self.checks_off

    def has_cases_for(self, check: Check, dtype: str) -> bool:
        op = self.op
        traceable = "Meta" in op.dispatch_keys or op.only_writes
        meets = {
            "aten_reference": (self.reference or "").startswith("aten::"),
            # A catch-all kernel gets meta tensors too, and would launch on their null addresses.
            "meta_kernel": op.has_meta and "Meta" in op.dispatch_keys,
            "schema": bool(op.dispatch_keys) and (traceable or op.lacks_meta),
            "backward": op.has_backward and bool(self.reference) and dtypes.has_gradients(dtype),
        }
        return bool(check.spec.module) and self.runs(check) and meets.get(check.spec.needs, True)

    def allocator(self, case: Case) -> Allocator:
        checks_memory = case.kind == "correctness" and self.runs(Check.MEMORY)
        return case.check.spec.allocator if checks_memory else "stock"

    def tolerance(self, dtype: str, output: int = 0, output_name: str = "") -> Tolerance:
        """The first rule that holds; rules come narrowest first."""
        for rule in self.tolerances:
            if rule.dtype in (None, dtype) and rule.output in (None, output_name, str(output)):
                return rule.tolerance
        return Tolerance()

    def flops(self, case: Case) -> float | None:
        formula = None if case.given else self.timing.flops  # which has no named sizes
        try:
            return None if formula is None else float(formula(dict(case.arguments + case.sizes)))
        except ArithmeticError:
            return None
