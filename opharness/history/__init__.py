"""Run records, their index, and the verdict on what changed. Needs no torch or pytest."""

from opharness.history.judging import judge, judge_alone, pairings, suspects
from opharness.history.store.records import read_run
from opharness.history.store.run_folders import check_baseline, find_run
from opharness.history.store.run_writer import RunWriter
from opharness.history.verdict import Verdict

__all__ = [
    "RunWriter",
    "Verdict",
    "check_baseline",
    "find_run",
    "judge",
    "judge_alone",
    "pairings",
    "read_run",
    "suspects",
]
