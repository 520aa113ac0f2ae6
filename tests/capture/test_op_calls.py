"""What is kept of a call, and how calls are counted."""

import math

import pytest
import torch

from opharness.capture.arguments import Describer
from opharness.capture.choosing import choose
from opharness.capture.op_calls import OpCalls
from opharness.capture.orders import Orders
from opharness.capture.origins import Origins
from opharness.capture.spool import SpoolReader
from opharness.inputs.arguments import make_inputs
from opharness.inputs.placement import place
from opharness.ops import dispatcher
from opharness.suite import Case, Suite, TensorSpec
from opharness.suite.reading.calls_table import given_call
from opharness.suite.reading.document import CallTable

OP = "aten::neg"
RANDOM = torch.Generator().manual_seed(0)


def replayed(folder, tensor, keep_values=False):
    op = dispatcher.op_info(OP)
    table = Describer(folder, "cpu", keep_values).table(op.parameters, {"self": tensor})
    call = given_call(CallTable(args=table), op, None, folder)
    return place(call, make_inputs(Suite(op), call, 0), torch.device("cpu")).values["self"]


@pytest.mark.parametrize(
    "tensor",
    [
        torch.arange(1000).flip(0),
        torch.tensor([3, -1, 2**31 - 1, -(2**31)], dtype=torch.int32),
        torch.ones(40, 40, dtype=torch.bool).tril(),
        torch.ones(40, 40, dtype=torch.int8).tril(),
        torch.full((40, 40), -math.inf, dtype=torch.bfloat16).triu(1),
        torch.zeros(300, 3),
        torch.arange(24).view(4, 6)[1:, ::2],
        torch.arange(4).expand(3, 4),
        torch.tensor(7),
        torch.empty(0, 3),
    ],
)
def test_indices_lengths_and_masks_come_back_as_they_were(tmp_path, tensor):
    again = replayed(tmp_path, tensor)
    assert torch.equal(again, tensor) and again.dtype == tensor.dtype
    assert (again.stride(), again.storage_offset()) == (tensor.stride(), tensor.storage_offset())


@pytest.mark.parametrize(
    "tensor",
    [
        (torch.rand(64, 64, generator=RANDOM) * 3 + 0.001).half(),
        torch.randn(40, generator=RANDOM).to(torch.float8_e4m3fn),
        torch.randint(-100, 100, (64, 64), dtype=torch.int8, generator=RANDOM),
        torch.randint(-(2**31), 2**31, (64, 64), dtype=torch.int32, generator=RANDOM),
    ],
)
def test_weights_and_activations_leave_only_their_range_unless_asked(tmp_path, tensor):
    again, tensor_as_real = replayed(tmp_path, tensor).double(), tensor.double()
    assert not list(tmp_path.iterdir()) and not torch.equal(again, tensor_as_real)
    assert tensor_as_real.min() <= again.min() and again.max() <= tensor_as_real.max()
    assert 0.7 < again.std() / tensor_as_real.std() < 1.3
    assert torch.equal(replayed(tmp_path, tensor, keep_values=True).double(), tensor_as_real)


def test_indices_that_are_too_many_to_keep_stay_legal_and_distinct(tmp_path):
    pages = torch.arange(5, 1_100_000)
    assert torch.equal(replayed(tmp_path, pages).sort().values, pages)
    assert not list(tmp_path.iterdir())


def test_a_hot_call_that_comes_late_is_kept_and_every_call_is_counted(tmp_path):
    orders = Orders(str(tmp_path), str(tmp_path), "cpu")
    calls = OpCalls(OP, orders, Origins(), Describer(tmp_path, "cpu", False))
    memory = torch.zeros(6000)
    for size in [*range(1, 5001), *[6000] * 70]:
        memory[0] = size == 6000  # as a warm-up's values differ from the real ones
        if done := calls((memory[:size],), {}):
            done()

    seen = SpoolReader(tmp_path).totals()[OP]
    assert len(seen.calls) == 256 and len(calls._seen) < 4096
    assert seen.counts.most_common(1)[0][1] == 70
    assert seen.counts.total() + seen.unkept.total() == 5070


def test_a_rare_large_call_is_timed_beside_the_frequent_small_ones():
    sizes = {**{size: 1000 + size for size in range(1, 200)}, 1 << 20: 3}
    calls = [
        Case(str(size), "correctness", "float16", (), (("x", TensorSpec((size,), "float16")),))
        for size in sizes
    ]
    kept, timed = choose(calls, {str(size): count for size, count in sizes.items()})
    assert {"199", str(1 << 20)} <= {one.id for one in timed} <= {one.id for one in kept}
    assert (len(kept), len(timed), kept[0].id) == (24, 8, "199")
