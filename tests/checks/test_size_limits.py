"""Both sides of each size at which the checks change their way. The largest are scaled down."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from opharness.checks.calling.call import Call
from opharness.checks.calling.trial import Trial
from opharness.checks.memory import aliasing, leaks, npu_allocator
from opharness.errors import UserError
from opharness.inputs import host_memory, values
from opharness.inputs.placement import place
from opharness.inputs.poison import made_of
from opharness.repro import save
from opharness.results import DeviceInfo
from opharness.suite import TensorSpec
from tests.inputs.test_arguments import OP, SUITE, case_of

CPU = torch.device("cpu")


def drawn(shape, dtype="float32", pattern="normal", **limits):
    return values.draw(TensorSpec(shape, dtype, **limits), pattern, np.random.default_rng(0))


def test_a_production_tensor_is_drawn_and_has_no_period():
    made = drawn((4096, 4099), "float16")
    assert (made[0, -1], made[-1, -1]) == (-5.5, 5.5)
    assert 0.95 < made[-64:].float().std() < 1.05
    flat = made.view(-1)
    for wrap in (1 << 16, 1 << 22, 1 << 23, 1 << 24):
        assert (flat[wrap : wrap + 1000] == flat[:1000]).sum() < 20


@pytest.fixture(params=[1280, 1279, 640, 33], ids="at most {} drawn".format)
def grid(request, monkeypatch):
    """A shape that is just drawn whole, one element over, twice over, and with longer rows."""
    monkeypatch.setattr(values, "_MOST_DRAWN", request.param)
    return 32, 40


@pytest.mark.parametrize("dtype", ["float16", "float8_e4m3fn", "complex64"])
def test_the_patterns_hold_at_any_size(grid, dtype):
    def made(pattern, **limits):
        tensor = drawn(grid, dtype, pattern, **limits)
        return tensor.imag if tensor.is_complex() else tensor.float()

    for pattern in ("tiny", "large", "ties"):
        rows = made(pattern)
        assert rows[1].max() <= 0 <= rows[2].min() and rows[1].min() < 0 < rows[2].max()
    assert (made("normal")[0, -1], made("normal")[-1, -1]) == (-5.5, 5.5)
    assert not made("ties")[3].any()
    odd = made("nonfinite")
    assert 1 <= odd.isnan().sum() <= 4 and (odd[4, :30] <= -448).all()
    if dtype == "float16":
        ranged = made("large", bounds=(0.25, 3))
        assert (ranged.min(), ranged.max()) == (0.25, 3)


@pytest.mark.parametrize("top", [1279, 5000, 2**62])
def test_indices_keep_their_promises_at_any_size(grid, top):
    plain = drawn(grid, "int64", bounds=(0, top))
    assert (plain.min(), plain.max()) == (0, top)
    unique = drawn(grid, "int64", bounds=(0, top), unique=True, padding=-1)
    real = unique[unique != -1]
    assert 900 < len(real.unique()) == len(real) < 1000 and real.min() >= 0 and real.max() <= top
    rows = drawn(grid, "int32", bounds=(5, 52), unique=True)
    assert all(len(row.unique()) == 40 for row in rows) and (rows.min(), rows.max()) == (5, 52)


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.int64, torch.complex128])
@pytest.mark.parametrize("more", [-1, 0, 1])
def test_fetching_keeps_every_byte_and_copies_only_a_changed_input(dtype, more):
    sent = host_memory.empty([host_memory._LARGE_BYTES // dtype.itemsize + more], dtype)
    assert sent.data_ptr() % 64 == 0
    sent.view(torch.uint8).fill_(1)
    base = host_memory.fetch(sent)
    assert host_memory.refetch(base, sent) is sent
    base.view(torch.uint8)[-dtype.itemsize :] = 0xFF
    after = host_memory.refetch(base, sent)
    base.view(torch.uint8).zero_()
    assert made_of(after, 0xFF).nonzero().tolist() == [[len(sent) - 1]]


@pytest.mark.parametrize(("count", "copied"), [(255, True), (256, False)])
def test_only_a_vast_output_is_left_uncopied(monkeypatch, count, copied):
    monkeypatch.setattr(host_memory, "_UNCOPIED_BYTES", 1024)
    result = torch.ones(count)
    assert (host_memory.fetch(result).data_ptr() != result.data_ptr()) == copied


def call_giving(result):
    trial = Trial(SUITE, "float32", {"x": torch.ones(3)})
    return Call.read(trial, place(case_of(None), trial.inputs, CPU), [result], None)


@pytest.mark.parametrize(("counts", "held"), [([256], 1), ([257], 0), ([9, 247], 1), ([9, 248], 0)])
def test_earlier_results_are_held_up_to_a_limit(monkeypatch, counts, held):
    monkeypatch.setattr(aliasing, "_HELD_BYTES", 1024)
    watch, results = aliasing.Aliasing(OP), [torch.ones(count) for count in [*counts, 1]]
    assert not [one for result in results for one in watch.check(call_giving(result))]
    assert len(list(watch.check(call_giving(results[0])))) == held


@pytest.mark.parametrize(("count", "found"), [(1 << 18, True), ((1 << 18) + 1, False)])
def test_the_second_poison_is_left_out_only_of_large_cases_that_a_reference_passed(
    cpu, count, found
):
    text = f'args.x = "N"\nsweep = {{ dtype = "float32", N = [{count}] }}\n'
    for reference, fails in (('reference = "subjects:twice"', found), ("", True)):
        suite = cpu.suite("subjects::right_on_nan", text + reference)
        assert bool(next(cpu.results(suite)).errors) == fails


@pytest.mark.parametrize(("count", "saved"), [(256, True), (257, False)])
def test_a_script_is_saved_up_to_a_limit(monkeypatch, tmp_path, count, saved):
    monkeypatch.setattr(save, "_MOST_BYTES", 1024)
    info = DeviceInfo("cpu", "cpu", "wall", 1, 1, 0, 0)
    arguments = SUITE, case_of(TensorSpec((count,), "float32")), 0, tmp_path, [], info
    if saved:
        assert save.save_case(*arguments).exists()
    else:
        with pytest.raises(UserError, match="use the rerun command"):
            save.save_case(*arguments)


@pytest.mark.parametrize(
    ("capacities", "freed"),
    [
        ([npu_allocator._POOL_BYTES], []),
        ([npu_allocator._POOL_BYTES + 1], [1]),
        ([1, npu_allocator._POOL_BYTES], [1]),
        ([1] * npu_allocator._POOL_BLOCKS, []),
        ([1] * (npu_allocator._POOL_BLOCKS + 1), [1]),
    ],
)
def test_the_guard_allocator_pools_up_to_its_limits(monkeypatch, capacities, freed):
    seen = []
    monkeypatch.setattr(npu_allocator, "_runtime", lambda: SimpleNamespace(aclrtFree=seen.append))
    monkeypatch.setattr(npu_allocator, "replace_npu_allocator", lambda allocate: None)
    heap = npu_allocator.GuardAllocator(lambda address, size: None)
    for start, capacity in enumerate(capacities, start=1):
        heap._release(npu_allocator._Block(start, capacity, 0, start, capacity, 0))
    assert seen == freed


@pytest.mark.parametrize("width", [16, 17])
def test_only_long_rows_end_in_extremes(width):
    assert math.isclose(drawn((4, width))[-1, -1], 5.5) == (width > 16)


@pytest.mark.parametrize("height", [15, 16])
def test_only_tall_tensors_have_masked_rows(height):
    assert drawn((height, 40), pattern="nonfinite")[4, :30].isneginf().all() == (height >= 16)


@pytest.mark.parametrize(("enough", "calls"), [(256 * 256, 641), (256 * 100 - 1, 225)])
def test_a_leak_that_could_fill_the_card_is_not_followed_to_the_end(monkeypatch, enough, calls):
    made, found = [], []
    monkeypatch.setattr(leaks, "_ENOUGH_BYTES", enough)
    monkeypatch.setattr(leaks, "_call", lambda *arguments: not made.append(1))
    monkeypatch.setattr(leaks._HostGauge, "read", lambda gauge: (256 * len(made),))
    monkeypatch.setattr(leaks, "_settled", lambda exam, gauge: gauge.read())
    device = SimpleNamespace(asynchronous=False, torch_device=CPU)
    exam = SimpleNamespace(plain_call=object, device=device, fail=lambda *said: found.extend(said))
    leaks.check(exam)
    assert f"256 bytes a call, still after {calls} calls" in found[0]
