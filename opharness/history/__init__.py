"""Run records, their index, and the verdict on what changed. Needs no torch, pytest or pandas."""

from opharness.history.judging import judge, suspects
from opharness.history.slowdowns import Slowdown
from opharness.history.store.digest import SeriesKey
from opharness.history.store.records import RunInfo, StoredRun, check_baseline, find_run, read_run
from opharness.history.store.run_writer import RunWriter
from opharness.history.trends import Level, Mark, Status, Trend
from opharness.history.verdict import Change, OpVerdict, Verdict

__all__ = [
    "Change",
    "Level",
    "Mark",
    "OpVerdict",
    "RunInfo",
    "RunWriter",
    "SeriesKey",
    "Slowdown",
    "Status",
    "StoredRun",
    "Trend",
    "Verdict",
    "check_baseline",
    "find_run",
    "judge",
    "read_run",
    "suspects",
]
