"""The schemas that several ops share, each with its reference and a plain suite."""

import torch
import torch.nn.functional as F

from pyops.registry import Family

FLOATS = 'sweep.dtype = ["float16", "float32"]'
UNARY, BINARY = "(Tensor x) -> Tensor", "(Tensor x, Tensor y) -> Tensor"


def family(schema, reference, args, sweep=FLOATS):
    if not isinstance(reference, str):
        reference = f"{reference.__module__}:{reference.__name__}"
    return Family(schema, f'reference = "{reference}"\nargs = {{ {args} }}\n{sweep}\n')


def add(x, y):
    return x + y


def add_in_place(x, y):
    x += y


def scale(x, alpha):
    return x * alpha


def multiply(x, y):
    return x * y


def row_sum(x):
    return x.sum(-1)


def row_max(x):
    return x.amax(-1)


def row_argmax(x):
    return x.argmax(-1)


def softmax(x):
    return x.softmax(-1)


def rms_norm(x):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6)


def leaky_relu(x):
    return F.leaky_relu(x, 0.001)


def relu(x):
    return x.relu()


def matmul(x, y):
    return x @ y


def clear_rows(cache, slots):
    cache[slots[slots >= 0]] = 0


_PAIRED = 'x = "*S", y = "*S"'
ADD = family(BINARY, add, _PAIRED)
ADD_INTEGERS = family(BINARY, add, _PAIRED, 'sweep.dtype = ["int32"]')
ADD_IN_PLACE = family("(Tensor(a!) x, Tensor y) -> ()", add_in_place, _PAIRED)
ADD_ON_CORES = family(
    "(Tensor x, Tensor y, int block_dim=8) -> Tensor",
    add,
    _PAIRED,
    f"{FLOATS}\nsweep.block_dim = [1, 3, 8]",
)
ATEN_MUL = family("(Tensor self, Tensor other) -> Tensor", "aten::mul", 'self = "*S", other = "*S"')
SCALE = family("(Tensor x, float alpha) -> Tensor", scale, 'x = "*S", alpha = [2.0, 0.5]')
MULTIPLY = family(BINARY, multiply, _PAIRED)
SCALE_COLUMNS = family(BINARY, multiply, 'x = "M N", y = "N"')
ROW_SUM = family(UNARY, row_sum, 'x = "M N"')
ROW_MAX = family(UNARY, row_max, 'x = "M N"')
ROW_ARGMAX = family(UNARY, row_argmax, 'x = "M N"')
SOFTMAX = family(UNARY, softmax, 'x = "M N"')
RMS_NORM = family(UNARY, rms_norm, 'x = "M N"')
LEAKY_RELU = family(UNARY, leaky_relu, 'x = "*S"')
RELU = family(UNARY, relu, 'x = "*S"')
MATMUL = family(BINARY, matmul, 'x = "M K", y = "K N"')
CLEAR_ROWS = family(
    "(Tensor(a!) cache, Tensor slots) -> ()",
    clear_rows,
    'cache = "M N", slots = { shape = "B", dtype = "int64", index = "M", padding = -1 }',
    'sweep.dtype = ["float32"]\nsweep.N = { max = 512 }',
)
