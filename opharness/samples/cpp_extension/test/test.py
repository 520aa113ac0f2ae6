"""A quick check of the installed wheel: `python test/test.py`. opharness does the thorough one."""

import unittest

import op_extension  # noqa: F401
import torch


class SampleOps(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_add(self):
        x, y = torch.randn(2, 1000, dtype=torch.float16)
        actual = torch.ops.npu.my_add(x.npu(), y.npu())
        torch.testing.assert_close(actual.cpu(), x + y)

    def test_matmul_leakyrelu(self):
        x, y, bias = torch.randn(100, 33).half(), torch.randn(33, 70).half(), torch.randn(70)
        actual = torch.ops.npu.my_matmul_leakyrelu(x.npu(), y.npu(), bias.npu())
        expected = torch.nn.functional.leaky_relu(x.float() @ y.float() + bias, 0.001)
        torch.testing.assert_close(actual.cpu(), expected, rtol=1e-4, atol=1e-4)


if __name__ == "__main__":
    unittest.main()
