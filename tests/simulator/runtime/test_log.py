"""CANN's log, which tiling code writes its refusals to."""

import ctypes

import pytest

from opharness import simulator


@pytest.mark.parametrize(
    ("level", "shown"),
    [("", ["ERROR"]), ("1", ["INFO", "WARNING", "ERROR"]), ("4", []), ("loud", ["ERROR"])],
)
def test_lines_at_the_chosen_level_and_above_are_shown(monkeypatch, capfd, level, shown):
    runtime = ctypes.CDLL(simulator.toolkit() / "lib64/libascendcl.so")
    monkeypatch.setenv("ASCEND_GLOBAL_LOG_LEVEL", level)
    capfd.readouterr()
    for one in range(-1, 6):
        runtime.DlogRecord(63, one, b"rank %d", 5)
        runtime.AlogRecord(63, 0, one, b"rank %d", 5)
    runtime.DlogFlush()
    assert capfd.readouterr().err == "".join(f"[{name}] rank 5\n" * 2 for name in shown)
