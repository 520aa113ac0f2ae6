from torch import Tensor
from torch.nn.functional import leaky_relu


def matmul_leakyrelu(x: Tensor, y: Tensor, bias: Tensor) -> Tensor:
    return leaky_relu(x @ y + bias, negative_slope=0.001)
