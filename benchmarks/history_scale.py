"""The verdict and the report on a year of nights, at two numbers of series.

The peer is pandas reading the same run folders, before it has judged anything. Each figure comes
from a fresh process. Making the folders and indexing them, which a real history does a night at a
time, takes most of this script's time and is shown apart.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np

from opharness.history import find_run, judge
from opharness.history.store.index import read_index
from opharness.history.store.records import RESULTS, RunInfo, run_id, store_run, to_record
from opharness.history.store.run_folders import run_folders
from opharness.results import DeviceInfo, Result, Timing

CARD = DeviceInfo("npu", "Ascend910B4", "device", 20, 40, 96 << 20, 32 << 30, (("cann", "8.2"),))
COSTS = {"least_host_us": 30, "syncs": 0, "launches": 1, "peak_memory_bytes": 1 << 20}


def make_history(reports, series, nights):
    """2% noise, 3% strays, eight cards that differ, and a 12% step in one series of 20."""
    rng = np.random.default_rng(7)
    base = rng.uniform(5, 500, series)
    step_at = np.where(rng.random(series) < 0.05, rng.integers(10, nights, series), nights)
    card_speed = rng.normal(1, 0.02, 8)
    templates = [_template(number) for number in range(series)]
    for night in range(nights):
        cards = rng.integers(8, size=series)
        times = base * rng.lognormal(0, 0.02, series) * card_speed[cards]
        times *= np.where(rng.random(series) < 0.03, 1.3, 1) * np.where(night >= step_at, 1.12, 1)
        lines = "".join(
            f'{template}, "card": "npu1:{card}", "time_us": {t:.3f}, '
            f'"low_us": {t * 0.995:.3f}, "high_us": {t * 1.005:.3f}}}\n'
            for template, card, t in zip(templates, cards.tolist(), times.tolist(), strict=True)
        )
        started = datetime(2025, 1, 1, tzinfo=timezone.utc) + timedelta(days=night)
        info = RunInfo(run_id(started, "made"), started, CARD, "complete", f"{night:09x}")
        store_run(reports, info, {RESULTS: lines.encode()})


def _template(number):
    size, blocks = 1024 << (number % 20 // 4), 1 << (number % 4)
    result = Result(
        *(f"npu::op_{number // 20}", f"bench-float16-{size}-bd{blocks}", "benchmark", "passed"),
        *("float16", blocks, CARD.name, False, CARD.clock),
        blocks=blocks,
        sizes=f"N={size}",
        elements=size,
        timing=Timing(1, 1, 1, 30, bytes_moved=6 * size, **COSTS),
    )
    varying = ("card", "time_us", "low_us", "high_us")
    record = to_record(result)
    return json.dumps({k: v for k, v in record.items() if k not in varying and v is not None})[:-1]


def verdict(reports):
    return f"{judge(reports, find_run(reports)).headline}"


def verdict_and_report(reports):
    from opharness.report import write_report

    run = find_run(reports)
    return f"{write_report(run, judge(reports, run)).stat().st_size / 1e6:.1f} MB of HTML"


def index_from_nothing(reports):
    read_index(reports)
    return f"{(reports / 'history.db').stat().st_size / 1e6:.0f} MB of index"


def pandas_reads_the_folders(reports):
    import pandas as pd

    frames = (pd.read_json(run / RESULTS, lines=True) for run in run_folders(reports))
    return f"{len(pd.concat(frame[['op', 'case', 'time_us']] for frame in frames)):,} rows"


JOBS = {
    job.__name__: job
    for job in (index_from_nothing, verdict, verdict_and_report, pandas_reads_the_folders)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.job:
        remark = JOBS[args.job[0]](Path(args.job[1]))
        usage = resource.getrusage(resource.RUSAGE_SELF)
        print(f"{time.process_time():7.2f} {usage.ru_maxrss / 1024:7.0f}  {remark}")
        return
    print(f"{'series':>6}  {'':24} {'wall s':>7} {'CPU s':>7} {'MB':>7}")
    for series in args.series:
        with tempfile.TemporaryDirectory() as folder:
            make_history(Path(folder), series, args.nights)
            for name in JOBS:
                start = time.perf_counter()
                command = [sys.executable, __file__, "--job", name, folder]
                figures = subprocess.check_output(command, text=True).rstrip()
                wall = time.perf_counter() - start
                print(f"{series:6}  {name.replace('_', ' '):24} {wall:7.2f} {figures}", flush=True)


if __name__ == "__main__":
    main()
