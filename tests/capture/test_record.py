"""`opharness record`, and what `pytest --opharness` makes of its suites."""

import signal
import subprocess
import sys

import pytest

from opharness.suite.reading.toml import read_toml
from tests.plugin.conftest import PATIENCE_S, PRELUDE, wait_until

OPS = """
@op("(Tensor x, Tensor weight, Tensor rows, float scale=1.0, str mode='a') -> Tensor")
def embed(x, weight, rows, scale=1.0, mode="a"):
    assert bool((rows.diff() > 0).all())
    return x[rows] * weight * scale

@op("(Tensor x) -> Tensor")
def slow(x):
    time.sleep(0.002)
    return x.clone()

@op("(Tensor x) -> Tensor")
def needs_a_model(x): return x * STATE["scale"]

torch.library.register_fake("demo::slow", torch.empty_like, lib=library)
STATE = {}
"""
SERVER = """
import multiprocessing, os, pathlib, signal, time
import torch
from engine import kernels

def step(tokens):
    weight = torch.full((8,), 0.123456) + torch.arange(8) / 100
    x = torch.randn(8, 200).T
    torch.ops.demo.embed(x, weight, torch.arange(tokens) * 2, mode='"b"')

def worker():
    for _ in range(30):
        step(4)
    os.kill(os.getpid(), signal.SIGKILL)

if __name__ == "__main__":
    step(4), step(100)
    child = multiprocessing.get_context("fork").Process(target=worker)
    child.start(), child.join()
    for _ in range(10):
        torch.ops.demo.slow(torch.rand(3))
    torch.ops.demo.slow(torch.empty(5, device="meta"))
    kernels.STATE["scale"] = 2
    torch.ops.demo.needs_a_model(torch.rand(3))
    pathlib.Path("ready").touch()
    time.sleep(600)
"""


def record(project, *command):
    words = [sys.executable, "-m", "opharness", "record", "--device=cpu", "--", *command]
    return subprocess.Popen(words, cwd=project.path, stderr=subprocess.PIPE, text=True)


def test_a_server_that_is_stopped_leaves_suites_that_run_and_say_what_costs_most(project):
    project.write("src/engine/__init__.py", "")
    project.write("src/engine/kernels.py", PRELUDE + OPS)
    project.write("src/serve.py", SERVER)
    project.write("pyproject.toml", "")

    recording = record(project, "python", "src/serve.py")
    wait_until(lambda: (project.path / "ready").exists() or recording.poll() is not None)
    recording.terminate()
    told = recording.communicate(timeout=PATIENCE_S)[1]

    assert recording.returncode == 128 + signal.SIGTERM, told
    assert "Not recorded: in a fresh process it raised KeyError" in told
    assert {one.stem for one in (project.path / "suites").glob("*.toml")} == {"embed", "slow"}
    suite = read_toml(project.path / "suites/embed.toml")
    assert suite["load"] == ["engine.kernels in src"]
    hot, cold = suite["call"]
    assert (hot["count"], cold["count"], hot["caller"]) == (31, 1, "src/serve.py:9")
    assert hot["args"]["rows"]["values"] == [0, 2, 4, 6] and "file" in cold["args"]["rows"]
    assert hot["args"]["x"]["strides"] == [1, 200] and hot["args"]["mode"] == '"b"'
    assert hot["args"]["weight"].keys() == {"shape", "dtype", "range"}
    assert len(list((project.path / "suites/embed.recorded").glob("*.pt"))) == 1

    (project.path / "suites/slow.toml").open("a").write("[timing]\nbudget = 0.1\n")
    (project.path / "suites/embed.toml").open("a").write("[timing]\nbudget = 0.1\n")
    done = project.run("--opharness-device=cpu", "--opharness-sweep=smoke", "-k", "not repeats")

    assert done.ret == 0
    timed = [(one["op"], one["calls"]) for one in project.results() if one["time_us"]]
    assert sorted(timed) == [("demo::embed", 1), ("demo::embed", 31), ("demo::slow", 10)]
    costs = project.summary().partition("### Cost in the model")[2]
    assert "| 32 | 100% |" in costs and "| 10 | 100% |" in costs


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [(["true"], 1, "called none of your ops"), (["no-such"], 2, "Cannot run 'no-such'")],
)
def test_a_command_that_gives_nothing_is_explained(project, command, status, words):
    recording = record(project, *command)
    assert words in recording.communicate(timeout=PATIENCE_S)[1]
    assert recording.returncode == status
