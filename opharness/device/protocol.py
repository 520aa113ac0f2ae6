"""What crosses between the supervisor and a device process.

The supervisor must not import torch, so it cannot import the class whose methods it calls. It
holds a `stand_in` for it, typed as that class, and mypy checks each `job` against the real method.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar, cast

Value = TypeVar("Value")
_Parameters = ParamSpec("_Parameters")


@dataclass(frozen=True)
class Job(Generic[Value]):
    method: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


@dataclass(frozen=True)
class Batch(Generic[Value]):
    """Jobs to run in order. The first always runs; the process may stop after any."""

    jobs: Sequence[Job[Value]]
    go_on: Callable[[Value], bool] = bool


@dataclass(frozen=True)
class Reply(Generic[Value]):
    value: Value
    error: Exception | None  # in place of the value
    output: str  # what the job printed
    seconds: float
    more: bool  # the next job of the batch has begun


class _MethodNames:
    def __getattr__(self, name: str) -> str:
        return name


stand_in: Any = _MethodNames()


def job(
    method: Callable[_Parameters, Value], *args: _Parameters.args, **kwargs: _Parameters.kwargs
) -> Job[Value]:
    return Job(cast(str, method), args, kwargs)
