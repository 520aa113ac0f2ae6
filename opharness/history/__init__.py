"""Run records, their index, and the verdict on what changed. Needs no torch, pytest or pandas."""

from opharness.history.digest import SeriesKey
from opharness.history.judging import judge, suspects
from opharness.history.records import Run, RunInfo, check_baseline, find_run, read_run
from opharness.history.slowdowns import Slowdown
from opharness.history.trends import Level, Mark, Status, Trend
from opharness.history.verdict import Change, OpVerdict, Verdict
from opharness.history.writer import RunWriter

__all__ = [
    "Change",
    "Level",
    "Mark",
    "OpVerdict",
    "Run",
    "RunInfo",
    "RunWriter",
    "SeriesKey",
    "Slowdown",
    "Status",
    "Trend",
    "Verdict",
    "check_baseline",
    "find_run",
    "judge",
    "read_run",
    "suspects",
]
