"""Plain torch_npu on the simulator. Imports it once, then forks a process for each scenario."""

import ctypes
import multiprocessing
import re
import sys
import threading

import pytest
import torch
import torch.nn.functional as F
import torch_npu

from opharness import simulator
from opharness.device.interface import attach


def gradient(function):
    def of(x):
        x = x.clone().requires_grad_()
        function(x).sum().backward()
        return x.grad

    return of


OPS = [
    lambda x: x[1:3].clone(),
    lambda x: x.t().contiguous(),
    lambda x: x[:, 1::2],
    lambda x: x.expand(2, 4, 6),
    lambda x: x.half() * x.bfloat16() + 1,
    lambda x: x.to(torch.float8_e4m3fn).float(),
    lambda x: x.to(torch.int8).view(torch.uint8),
    lambda x: torch.complex(x, x).conj().resolve_conj(),
    lambda x: x.clone().t()[1:].mul_(2),
    lambda x: x.new_zeros(50)[3:27].copy_(x.flatten()),
    lambda x: x.new_zeros(8, 6)[2:4].copy_(x[1:3]),
    lambda x: x.new_zeros(6, 8)[:, ::2].copy_(x.t().cpu()),
    lambda x: x.clone().resize_(100)[:24],
    lambda x: torch.add(x, x, out=x.new_empty(0)),
    lambda x: torch.add(x, x, out=x.new_empty(2)),
    lambda x: torch.add(x[0], 1, out=x.new_empty(4, 6)),
    lambda x: torch.max(x, 1, out=(x.new_empty(4), x.new_empty(0, dtype=torch.long)))[1],
    lambda x: torch.arange(5, device=x.device) + torch.tensor(x[1, 1].item()),
    lambda x: torch.ones_like(x) + torch.full((6,), 2.0, device=x.device),
    lambda x: torch.cat([x, x.new_empty(0, 6), x]),
    lambda x: torch._foreach_add([x, x[0]], 1)[1],
    lambda x: x[x > 0],
    lambda x: x[torch.tensor([0, 2])],
    lambda x: x.to("npu:1" if x.is_npu else "cpu").t().to(x.device, torch.half),
    lambda x: F.scaled_dot_product_attention(*[x[None, None]] * 3),
    gradient(lambda x: x @ x.t()),
    gradient(lambda x: F.layer_norm(F.gelu(x), (6,)) ** 3),
    gradient(lambda x: F.silu(x).softmax(-1) * x.gather(1, x.argsort())),
    gradient(lambda x: F.conv2d(x[None, None], x[None, None, :2, :2])),
]


def scenario_aten_agrees_with_the_cpu():
    x = torch.linspace(-3, 3, 24).reshape(4, 6)
    for op in OPS:
        actual = op(x.npu())
        assert actual.is_npu
        torch.testing.assert_close(actual.cpu(), op(x))


def scenario_mixing_devices_is_refused():
    x = torch.ones(3)
    for other in (x, x.to("npu:1")):
        with pytest.raises(RuntimeError, match="same device"):
            x.npu() + other


def scenario_random_ops_follow_the_devices_generator():
    torch.manual_seed(1)
    cpu_state = torch.get_rng_state()
    first, second = torch.randn(9, device="npu"), torch.randn(9, device="npu")
    assert not torch.equal(first, second)
    assert torch.equal(torch.get_rng_state(), cpu_state)
    torch.manual_seed(1)
    assert torch.equal(torch.randn(9, device="npu"), first)


def scenario_aten_keeps_stream_order():
    source, x = torch.ones(2**22).pin_memory(), torch.zeros(2**22, device="npu")
    with torch.npu.stream(torch.npu.Stream()):
        for step in range(1, 6):
            x.copy_(source, non_blocking=True)
            assert x.mul_(step)[-1].item() == step


def scenario_a_copy_from_pageable_memory_stops_no_other_thread():
    source, target = torch.ones((2, 8 << 20), dtype=torch.uint8, device="npu")
    end, started = torch.npu.Event(), threading.Event()

    def upload():
        torch.npu.set_device(0)
        started.set()
        target[:2].copy_(torch.tensor([7, 9], dtype=torch.uint8), non_blocking=True)

    for _ in range(1000):
        target.copy_(source)
    end.record()
    thread = threading.Thread(target=upload)
    thread.start()
    started.wait()
    thread.join(0.02)
    assert thread.is_alive() and not end.query()
    thread.join()
    assert end.query() and target[:3].tolist() == [7, 9, 1]


def scenario_aten_takes_modelled_time_by_its_bytes():
    def microseconds(work):
        start, end = (torch.npu.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1000

    x = torch.ones(455, 1000, device="npu")  # read in 1.3 µs, and written in 0.35
    assert microseconds(lambda: x + x) == pytest.approx(1.7 + 2 * 1.3 + 0.35, abs=0.002)
    assert microseconds(x.clone) == pytest.approx(1.7 + 1.3 + 0.35, abs=0.002)
    assert microseconds(x.t().contiguous) == pytest.approx(1.7 + 1.3 + 0.35, abs=0.002)


def scenario_the_chip_and_cards_are_the_settings():
    chip = attach(torch.device("npu", 2)).info
    assert (chip.name, chip.cube_cores, chip.vector_cores) == ("simulated Ascend910B2", 24, 48)
    assert chip.l2_bytes == 192 << 20
    assert torch.npu.device_count() == 3


def scenario_out_of_memory_is_not_a_fault():
    with pytest.raises(RuntimeError, match="out of memory"):
        torch.empty(65 * 2**30, dtype=torch.uint8, device="npu")
    assert torch.ones(3, device="npu").sum().item() == 3


def scenario_an_op_of_torch_npus_fails_alone():
    x = torch.ones(4, 4, device="npu")
    calls = {
        "npu::npu_transpose": lambda: torch_npu.npu_transpose(x, (1, 0)),
        "npu::npu_rms_norm": lambda: torch_npu.npu_rms_norm(x, x[0]),
        "npu::npu_dynamic_quant": lambda: torch_npu.npu_dynamic_quant(x.half()),  # aclnn alone
    }
    assert simulator.take_findings() == []
    for name, call in calls.items():
        with pytest.raises(RuntimeError, match=f"^not simulated: {name}$"):
            call()
        assert [one.message for one in simulator.take_findings()] == [f"not simulated: {name}"]
        assert x.clone().cpu().sum() == 16


def scenario_a_function_that_torch_npu_can_do_without_is_there_for_others():
    assert simulator.take_findings() == []
    torch.ones(3).pin_memory().npu(non_blocking=True).cpu()
    assert simulator.take_findings() == []
    assert ctypes.CDLL("libascendcl.so").aclrtSetOpWaitTimeout(1) != 0
    (finding,) = simulator.take_findings()
    assert finding.message == "not simulated: aclrtSetOpWaitTimeout"


def scenario_a_module_trains():
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8), torch.nn.Tanh())
    x = torch.randn(4, 8)
    expected = torch.autograd.grad(model(x)[0, 0], model[0].weight)[0]
    model.npu()(x.npu())[0, 0].backward()
    torch.testing.assert_close(model[0].weight.grad.cpu(), expected)


def captured(function, *arguments, **options):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, **options):
        return graph, function(*arguments)


def scenario_a_graph_replays_aten_ops_on_new_values():
    x, values = torch.empty(4, 6, device="npu"), torch.randn(4, 6)
    replayed = 0
    for op in OPS:
        try:
            graph, result = captured(op, x)
        except RuntimeError as error:
            assert re.search("1070(27|30)", str(error)), error  # it needs the host
            continue
        x.copy_(values)
        graph.replay()
        torch.testing.assert_close(result.cpu(), op(values))
        replayed += 1
    assert replayed > len(OPS) * 3 // 4


def scenario_a_graph_keeps_addresses_and_runs_nothing_at_capture():
    total, scalar = torch.zeros(3, device="npu"), torch.tensor(2.0)
    pinned = torch.ones(3, dtype=torch.half).pin_memory()
    side = torch.npu.Stream()

    def step():
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            total.add_(torch.empty_like(total).copy_(pinned, non_blocking=True) * scalar)
        torch.npu.current_stream().wait_stream(side)
        return total.clone(), torch.rand(8, device="npu")

    graph, (copy, noise) = captured(step)
    assert total.tolist() == [0, 0, 0]
    graph.replay()
    drawn = noise.tolist()
    pinned.fill_(10), scalar.fill_(100)
    graph.replay()
    assert copy.tolist() == [22, 22, 22] and noise.tolist() != drawn

    large = torch.empty(8 << 20, device="npu")
    graph, _ = captured(large.zero_)
    del large, _
    torch.npu.empty_cache()
    with pytest.raises(RuntimeError, match="freed after its capture"):
        graph.replay()


def scenario_a_capture_refuses_what_a_card_refuses():
    x, side, earlier = torch.ones(3, device="npu"), torch.npu.Stream(), torch.npu.Event()
    earlier.record()
    for code, deed in [
        (107027, torch.npu.synchronize),
        (107027, lambda: torch.npu.current_stream().query()),
        (107027, lambda: x.sum().item()),
        (107027, x.nonzero),
        (107027, lambda: x[x > 0]),
        (107030, lambda: torch.ones(3).npu()),
        (107028, lambda: torch.npu.current_stream().record_event().synchronize()),
        (107025, lambda: side.wait_stream(torch.npu.current_stream())),
    ]:
        with pytest.raises(RuntimeError, match=str(code)):
            captured(deed)
        torch.npu.set_stream(torch.npu.default_stream())
        assert (x + 1).tolist() == [2, 2, 2]
    with pytest.raises(RuntimeError, match="non-default stream"):
        torch.npu.NPUGraph().capture_begin()

    copy, host = ctypes.CDLL("libascendcl.so").aclrtMemcpy, torch.zeros(3)
    words = [ctypes.c_size_t(one) for one in (host.data_ptr(), 12, x.data_ptr(), 12, 2)]
    assert captured(copy, *words)[1] == 107030 and not host.any()
    assert captured(copy, *words, capture_error_mode="relaxed")[1] == 0 and host.all()
    with pytest.raises(RuntimeError, match="107024"):
        captured(earlier.wait)


def scenario_findings_launches_and_faults_reach_python():
    launch = ctypes.CDLL(sys.argv[1]).launch_faulty
    x = torch.ones(3, device="npu")
    stream = ctypes.c_void_p(torch.npu.current_stream().npu_stream)
    assert simulator.take_findings() == []
    for block_dim in range(1, 5001):
        launch(stream, block_dim, 0)
    launch(stream, 8, 507035)
    for later in (torch.npu.synchronize, lambda: x + 1):
        with pytest.raises(RuntimeError, match="507035"):
            later()
    launches, findings = simulator.take_launches(), simulator.take_findings()
    assert (len(launches), launches[-1]) == (4096, ("faulty", 8))
    assert len(findings) < 1000
    fields = ("some-kind", "a message", "a hint", "faulty", "faulty.cpp", 7, 3)
    assert findings[-1] == simulator.SimFinding(True, *fields)
    assert simulator.take_launches() == simulator.take_findings() == []


def scenario_the_card_ends_a_hung_kernel_at_the_limit_that_opharness_sets():
    torch.ones(3, device="npu")
    attach(torch.device("npu")).limit_kernels(1)
    stream = ctypes.c_void_p(torch.npu.current_stream().npu_stream)
    ctypes.CDLL(sys.argv[1]).launch_endless(stream)
    with pytest.raises(RuntimeError, match="507014"):
        torch.npu.synchronize()


if __name__ == "__main__":
    for name in sys.argv[2:] or [name for name in globals() if name.startswith("scenario_")]:
        process = multiprocessing.get_context("fork").Process(target=globals()[name])
        process.start()
        process.join()
        print(name, "passed" if process.exitcode == 0 else "failed", flush=True)
