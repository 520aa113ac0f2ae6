"""Importing this package adds torch.ops.npu.my_add and torch.ops.npu.my_matmul_leakyrelu."""

from pathlib import Path

import torch
import torch_npu  # noqa: F401  (the library needs it loaded)

torch.ops.load_library(str(Path(__file__).parent / "lib" / "libop_extension.so"))
