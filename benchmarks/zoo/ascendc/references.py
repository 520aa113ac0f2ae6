from torch import Tensor


def multiply(x: Tensor, y: Tensor) -> Tensor:
    return x * y


def copy(x: Tensor) -> Tensor:
    return x.clone()


def row_sum(x: Tensor) -> Tensor:
    return x.sum(dim=1)


def times_last(x: Tensor) -> Tensor:
    return x * x * x[-1:].abs()


def clear_rows(cache: Tensor, slots: Tensor) -> None:
    cache[slots[slots >= 0].long()] = 0
