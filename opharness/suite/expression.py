"""Arithmetic on named sizes. Text is parsed into a tree of closures, and never executed."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from opharness.errors import UserError

Scope = Mapping[str, Any]
_Node = Callable[[Scope], Any]

MAX_LENGTH = 400
_MAX_DEPTH = 40
_MAX_EXPONENT = 64
_MAX_VALUE = 2**128


@dataclass(frozen=True)
class Expression:
    text: str
    names: frozenset[str]
    subject: str = ""  # the name that it stands for alone: N, or the last index below N

    def __call__(self, scope: Scope) -> Any:
        """Raises ArithmeticError where there is no value, as for `N // 0` or `S[9]`."""
        try:
            return _compile(self.text)(scope)
        except (IndexError, ValueError) as error:
            raise ArithmeticError(error) from None
        except TypeError as error:
            raise UserError(f"{self.text!r} cannot be worked out: {error}") from None


def parse(text: str) -> Expression:
    text = text.strip()
    _compile(text)
    nodes = list(ast.walk(_tree(text)))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = (node.id for node in nodes if isinstance(node, ast.Name) and node not in called)
    found = frozenset(names)
    return Expression(text, found, text if text in found else "")


def last_index(size: str) -> Expression:
    return replace(parse(f"({size}) - 1"), subject=parse(size).subject)


def _power(base: float, exponent: float) -> float:
    if abs(exponent) > _MAX_EXPONENT or abs(base) > _MAX_VALUE:
        raise OverflowError("the power is too large")
    if base < 0 and exponent % 1:
        raise ArithmeticError("the power is not a real number")
    return base**exponent  # type: ignore[no-any-return]


def _numeric(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    # `S * 2` would repeat a shape, and `"%9999999d" % 1` would fill memory.
    def apply(left: Any, right: Any) -> Any:
        if not isinstance(left, int | float) or not isinstance(right, int | float):
            raise TypeError("arithmetic takes numbers; for a shape S, use prod(S) or S[-1]")
        return function(left, right)

    return apply


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _numeric(operator.add),
    ast.Sub: _numeric(operator.sub),
    ast.Mult: _numeric(operator.mul),
    ast.Div: _numeric(operator.truediv),
    ast.FloorDiv: _numeric(operator.floordiv),
    ast.Mod: _numeric(operator.mod),
    ast.Pow: _numeric(_power),
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "len": len,
    "prod": math.prod,
    "sqrt": lambda value: _power(value, 0.5),
    "ceil_div": _numeric(lambda value, step: -(-value // step)),
    "round_up": _numeric(lambda value, step: -(-value // step) * step),
}


def _tree(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise UserError(f"an expression may have {MAX_LENGTH} characters, not {len(text):,}")
    try:
        return ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise UserError(f"{text!r} is not a size or an expression such as 2*K") from None


@lru_cache(maxsize=4096)
def _compile(text: str) -> _Node:
    return _build(_tree(text), text, 0)


def _build(node: ast.expr, text: str, depth: int) -> _Node:
    if depth > _MAX_DEPTH:
        raise UserError(f"{text!r} is nested over {_MAX_DEPTH} deep; name its parts in [sweep]")

    def built(*children: ast.expr) -> list[_Node]:
        return [_build(child, text, depth + 1) for child in children]

    match node:
        case ast.Constant(value=int() | float() | str() as value):
            return lambda scope: value
        case ast.Name(id=name):
            return operator.itemgetter(name)
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return _applied(_OPERATORS[type(op)], built(operand))
        case ast.BinOp(op=op, left=left, right=right) if type(op) in _OPERATORS:
            return _applied(_OPERATORS[type(op)], built(left, right))
        case ast.Subscript(value=shape, slice=index):
            return _applied(operator.getitem, built(shape, index))
        case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if name in _FUNCTIONS:
            return _applied(_FUNCTIONS[name], built(*args))
        case ast.BoolOp(op=op, values=values):
            parts, join = built(*values), all if isinstance(op, ast.And) else any
            return lambda scope: join(part(scope) for part in parts)
        case ast.Compare(ops=ops) if all(type(op) in _OPERATORS for op in ops):
            sides = built(node.left, *node.comparators)
            links = [_applied(_OPERATORS[type(op)], sides[i : i + 2]) for i, op in enumerate(ops)]
            return lambda scope: all(link(scope) for link in links)
    raise UserError(
        f"{text!r} is not allowed. An expression may use numbers, sizes, + - * / // % **, "
        f"comparisons, and, or, not, S[i] and the functions {', '.join(_FUNCTIONS)}"
    )


def _applied(function: Callable[..., Any], operands: list[_Node]) -> _Node:
    return lambda scope: function(*[operand(scope) for operand in operands])
