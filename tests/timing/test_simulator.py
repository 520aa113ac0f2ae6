"""The real torch_npu's streams and events, on both of the simulator's clocks."""

import json
import os
import subprocess
import sys

import pytest

from opharness import simulator

SCRIPT = """
import dataclasses, json, time
import torch, torch_npu
import opharness
from opharness.timing.launch_count import queued_tasks

x = torch.ones(1 << 20).npu()
side = torch.npu.Stream()

def slow_host(x):
    time.sleep(0.002)
    return x.clone()

def escaping(x):
    with torch.npu.stream(side):
        return x.clone()

def joined(x):
    side.wait_stream(torch.npu.current_stream())
    result = escaping(x)
    torch.npu.current_stream().wait_stream(side)
    return result

def waits(x):
    x[:1].item()
    torch.npu.synchronize()
    return -x.clone()

ops = dict(plain=torch.clone, aten=torch.neg, slow_host=slow_host, escaping=escaping, joined=joined)
ops["waits"] = waits
# A card's launches are counted in another way.
assert [queued_tasks(one) for one in (x.clone, lambda: x.clone().clone(), x.squeeze)] == [1, 2, 0]
timings = {name: opharness.measure(op, x, budget_s=0.1) for name, op in ops.items()}
try:
    opharness.measure(torch.lgamma, x)
except Exception as error:
    assert "aten::lgamma has no NPU kernel" in str(error), error
else:
    raise AssertionError("a call that falls back to the CPU was timed")
print(json.dumps({name: dataclasses.asdict(timing) for name, timing in timings.items()}))
"""


def measure_on(clock):
    environment = os.environ | simulator.environment(simulator.SimSettings(clock=clock))
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def modelled():
    return measure_on("model")


def test_modelled_times_are_exact_and_free_of_host_time(modelled):
    plain, slow = modelled["plain"], modelled["slow_host"]
    assert 0 < plain["low_us"] == plain["time_us"] == plain["high_us"] == slow["time_us"]
    assert slow["host_us"] >= 2000
    assert not any(each["noisy"] or each["launch_bound"] for each in modelled.values())


def test_only_work_that_is_left_on_another_stream_escapes(modelled):
    assert [name for name, each in modelled.items() if each["escapes_stream"]] == ["escaping"]
    times = [modelled[name]["time_us"] for name in ("plain", "escaping", "joined")]
    assert times == pytest.approx([times[0]] * 3, rel=1e-3)


def test_launches_and_synchronises_are_counted(modelled):
    counts = {name: (one["launches"], one["syncs"]) for name, one in modelled.items()}
    assert counts == dict.fromkeys(modelled, (1, 0)) | {"waits": (2, 2)}
    assert modelled["slow_host"]["least_host_us"] >= 2000


def test_memory_and_bytes_come_from_the_tensors(modelled):
    assert modelled["plain"]["bytes_moved"] == 8 << 20
    assert modelled["plain"]["peak_memory_bytes"] == pytest.approx(4 << 20, rel=0.01)


def test_the_wall_clock_times_every_kind_of_op():
    timings = measure_on("wall")
    assert all(
        0 <= each["low_us"] <= each["time_us"] <= each["high_us"] for each in timings.values()
    )
    assert all(each["samples"] >= 3 for each in timings.values())
    assert timings["slow_host"]["host_us"] >= 2000
