"""The quick part of benchmarks/false_alarms.py."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def benchmark_script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("false_alarms")


@pytest.mark.parametrize(
    ("family", "sizes"),
    [
        ("ATEN", [(7, 33, 5)]),
        ("INDEPENDENT", [(1, 2, 3), (7, 33, 5), (2, 1025, 2)]),
        ("SOUND", [(7, 33, 5)]),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_honest_kernels_raise_no_alarm(benchmark_script, family, sizes):
    trials = list(benchmark_script.trials(getattr(benchmark_script, family), sizes, seeds=[0]))
    assert len(trials) > 400
    assert [(trial.label, trial.alarms) for trial in trials if trial.alarms] == []


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_llm_kernels_with_one_fault_fail(benchmark_script, dtype):
    faulty, size = benchmark_script.FAULTY, benchmark_script.FAULT_SIZE
    trials = list(benchmark_script.trials(faulty, [size], [0], [dtype], ["normal"]))
    assert len(trials) > 30
    assert [trial.label for trial in trials if not trial.alarms] == []
