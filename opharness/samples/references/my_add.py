from torch import Tensor


def my_add(x: Tensor, y: Tensor) -> Tensor:
    return x + y
