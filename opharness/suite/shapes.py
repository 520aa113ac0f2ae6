"""An op's named sizes: what each may be, and the shapes that they make."""

import math
import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from typing import Any

from opharness.errors import UserError
from opharness.suite.expression import Expression, Scope, parse

Shape = tuple[int, ...]
SizeValue = int | Shape

_SPACED_OPERATOR = re.compile(r"\s*(//|[-+/%]|\*(?=[\s\d(])|(?<=[\w)\]])\*)\s*")
_TERM = re.compile(r"(?:[^\s,()\[\]]|[(\[](?:[^()\[\]]|[(\[][^()\[\]]*[)\]])*[)\]])+")


@dataclass(frozen=True)
class Domain:
    """The values that one dimension may take: a list, or every multiple between two limits."""

    listed: tuple[int, ...] = ()  # ascending
    least: int = 1
    most: int = 1 << 62
    step: int = 1

    def at_least(self, wanted: int) -> int:
        """The first legal value from `wanted` up, or the last of all."""
        if self.listed:
            return self.listed[min(bisect_left(self.listed, wanted), len(self.listed) - 1)]
        return min(max(-(-wanted // self.step) * self.step, self.least), self.most)

    def at_most(self, wanted: int) -> int:
        """The first legal value from `wanted` down, or the first of all."""
        if self.listed:
            return self.listed[max(bisect_right(self.listed, wanted) - 1, 0)]
        return min(max(wanted // self.step * self.step, self.least), self.most)


@dataclass(frozen=True)
class Size:
    name: str
    domain: Domain = Domain()  # of a starred size, its last dimension's
    starred: bool = False
    ranks: tuple[int, ...] = ()  # none: any
    shapes: tuple[Shape, ...] = ()  # a starred size's listed values
    empty: bool | None = None  # whether 0 is declared; None leaves it to a probe

    def allows(self, value: SizeValue) -> bool:
        if isinstance(value, int):
            return self.domain.at_least(value) == value
        if self.shapes:
            return value in self.shapes
        if not value:
            return 0 in self.ranks
        within = all(1 <= one <= self.domain.most for one in value) and self.allows(value[-1])
        return within and len(value) in (self.ranks or (len(value),))


@dataclass(frozen=True)
class Term:
    """One word of a shape: `K`, `*S`, `128` or `2*H`."""

    expression: Expression
    starred: bool = False

    @property
    def name(self) -> str | None:
        return self.expression.subject or None


Form = tuple[Term, ...]  # a shape as a suite writes it


@dataclass(frozen=True)
class Geometry:
    sizes: tuple[Size, ...] = ()  # the free ones
    computed: tuple[tuple[str, Expression], ...] = ()  # each after those that it uses
    forms: tuple[Form, ...] = ()  # every distinct shape among the tensors
    rules: tuple[Expression, ...] = ()
    max_elements: int | None = None
    powers: tuple[tuple[str, int], ...] = ()  # of a size in the work, where that is not 1

    @property
    def names(self) -> list[str]:
        return [size.name for size in self.sizes] + list(dict(self.computed))

    def solve(self, free: Scope) -> tuple[dict[str, Any], list[Shape], list[str]]:
        """All the sizes, each form's shape, and what is wrong with them, if anything."""
        scope = dict(free)
        faults: list[str] = []
        for name, expression in self.computed:
            scope[name] = _whole(expression, scope, faults)
        shapes = []
        for form in self.forms:
            shape: list[int] = []
            for term in form:
                value: Any = scope.get(term.expression.text)
                if value is None:
                    value = _whole(term.expression, scope, faults)
                shape += value if term.starred else (value,)
            shapes.append(tuple(shape))
        for rule in self.rules:
            if not holds(rule, scope):
                faults.append(f"{rule.text} does not hold")
        return scope, shapes, faults

    def allows(self, sizes: Scope) -> bool:
        """Whether the suite declares these sizes."""
        free = {size.name: sizes[size.name] for size in self.sizes}
        return all(size.allows(free[size.name]) for size in self.sizes) and not self.solve(free)[2]

    def pinned(self, given: Scope) -> "Geometry":
        def pin(size: Size) -> Size:
            value = given[size.name]
            if size.starred:
                return replace(size, shapes=(value,))
            return replace(size, domain=Domain((value,)))

        return replace(self, sizes=tuple(pin(s) if s.name in given else s for s in self.sizes))


def holds(rule: Expression, scope: Scope) -> bool:
    try:
        return bool(rule(scope))
    except ArithmeticError:
        return False


def magnitude(value: SizeValue) -> int:
    return value if isinstance(value, int) else math.prod(value)


def parse_form(given: Any) -> Form:
    """`"M K"`, `"[M, K]"` or `["M", 128]`."""
    if isinstance(given, list) and all(type(item) in (int, str) for item in given):
        given = " ".join(map(str, given))
    if type(given) not in (int, str):
        raise UserError(f'{given!r:.60} is not a shape, such as "M K" or "*S".')
    text = re.sub(r"^\[(.*)\]$|^\(([^()]*,[^()]*)\)$", r"\1\2", str(given).strip()[:1000])
    text = _SPACED_OPERATOR.sub(r"\1", text)
    if _TERM.sub("", text).replace(",", "").strip():
        raise UserError(f"the brackets in {given!r} do not match.")
    terms = []
    for word in _TERM.findall(text):
        if word in ("...", "*", "x", "×") and (word != "x" or " x " in text):
            raise UserError(f'{word!r} has no meaning in a shape. Write "M K", or "*S" for any.')
        terms.append(Term(parse(word.removeprefix("*")), starred=word.startswith("*")))
        if terms[-1].starred and terms[-1].name is None:
            raise UserError(f"in {word!r}, * should be followed by a name alone.")
    return tuple(terms)


def _whole(expression: Expression, scope: Scope, faults: list[str]) -> int:
    try:
        value = expression(scope)
    except ArithmeticError:
        value = math.nan
    if type(value) not in (int, float):
        raise UserError(f"{expression.text} is {value!r}, which is not a size.")
    # K//2 must not make an empty tensor from sizes that are not empty.
    least = 1 if expression.names and all(map(magnitude, scope.values())) else 0
    if value >= least and value % 1 == 0:
        return int(value)
    faults.append(f"{expression.text} is not a whole number above 0")
    return 1
