"""The quick part of benchmarks/false_alarms.py."""

import importlib
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("family", "sizes"),
    [("ATEN", [(7, 33, 5)]), ("INDEPENDENT", [(1, 2, 3), (7, 33, 5), (2, 1025, 2)])],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_honest_kernels_raise_no_alarm(monkeypatch, family, sizes):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    benchmark = importlib.import_module("false_alarms")
    trials = list(benchmark.trials(getattr(benchmark, family), sizes, seeds=[0]))
    assert len(trials) > 400
    assert [(trial.label, trial.alarms) for trial in trials if trial.alarms] == []
