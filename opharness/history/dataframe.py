"""The history as a DataFrame."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from opharness.history.detection.timeline import Timeline
from opharness.history.open_items import read_history
from opharness.history.store.digest import SeriesKey
from opharness.history.store.points import POINT
from opharness.metrics import COSTS, rule
from opharness.project_root import find_root
from opharness.suite.reading.settings import load_settings


def load_history(reports: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """Every recorded timing: a row for each series and run, by series and then by date.

    The columns are date (UTC), op, case, device, clock, simulated, time_us, remeasured_us,
    low_us, high_us, noisy, card, run, commit, cann, torch, torch_npu, least_host_us, syncs,
    launches, peak_memory_bytes and model. `reports` is by default the project's reports folder.
    """
    index = read_history(Path(reports or load_settings(find_root(Path.cwd())).reports))
    timeline = Timeline(index.entries, index.keys)
    tracks = [timeline.recorded(key) for key in timeline.every_key]
    points = np.concatenate([np.zeros(0, POINT), *(points for points, _ in tracks)])
    places = np.concatenate([np.zeros(0, np.intp), *(places for _, places in tracks)])
    rows = np.repeat(np.arange(len(tracks)), [len(points) for points, _ in tracks])
    versions = ("cann", "torch", "torch_npu")
    runs = pd.DataFrame(
        [
            (run.id, run.commit, *map(dict(run.device.versions).get, versions))
            for run in timeline.runs
        ],
        columns=["run", "commit", *versions],
    )
    dates = pd.to_datetime([run.started for run in timeline.runs], utc=True)
    timings = {
        "time_us": points["first_us"],
        "remeasured_us": np.where(points["repeats"], points["time_us"], np.nan),
        "low_us": points["low_us"].astype(float),
        "high_us": points["high_us"].astype(float),
        "noisy": points["noisy"],
        "card": np.array(timeline.cards, object)[points["card"]],
    }
    keys = pd.DataFrame(timeline.every_key, columns=list(SeriesKey._fields))
    parts = (
        pd.DataFrame({"date": dates[places]}),
        keys.drop(columns="metric").take(rows),
        pd.DataFrame(timings),
        runs.take(places),
        pd.DataFrame(
            points["costs"][:, :, 0], columns=[rule(one).field for one in COSTS], dtype=float
        ),
        pd.DataFrame({"model": [run.model for run in timeline.runs]}).take(places),
    )
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
