"""Finding slowdowns in nightly timings: opharness beside asv and ruptures' PELT.

Every detector sees the same series of 60 nights, with 1 to 3% noise and 3% stray nights, and
only the times. A step is judged on its fifth night. The constants in opharness were tuned on
the kinds marked * with seeds below 100; the other kinds and the default seed were held out.
"""

import argparse
import math
import time

import numpy as np
import ruptures
from asv.step_detect import detect_regressions, detect_steps

from opharness.history.detection.policy import assess
from opharness.history.detection.series import Series
from opharness.history.store.digest import SeriesKey
from opharness.history.store.points import POINT

NIGHTS = 60
SMALLEST_STEP = 0.03  # that the peers are asked to report, as opharness does at its default


def steady(rng, nights=NIGHTS):
    return rng.normal(0, rng.uniform(0.01, 0.03), nights)


def drifting(rng, lean=0.3):
    logs = steady(rng)
    for night in range(1, NIGHTS):
        logs[night] = lean * logs[night - 1] + math.sqrt(1 - lean**2) * logs[night]
    return logs


def two_modes(rng):
    return steady(rng) + rng.uniform(0.04, 0.1) * (rng.random(NIGHTS) < rng.uniform(0.15, 0.5))


def heavy_tails(rng):
    return rng.standard_t(3, NIGHTS) * rng.uniform(0.007, 0.02)


def skewed(rng):
    return rng.exponential(rng.uniform(0.01, 0.03), NIGHTS)


def weekly(rng):
    return steady(rng) + 0.04 * ((np.arange(NIGHTS) + rng.integers(7)) % 7 < 5)


def stepped(noise, size, nights=5):
    def make(rng):
        logs = noise(rng)
        logs[-nights:] += math.log1p(size)
        return logs

    return make


FALSE_ALARMS = {
    "steady *": steady,
    "drifting *": drifting,
    "two modes *": two_modes,
    "drifting more": lambda rng: drifting(rng, 0.5),
    "heavy tails": heavy_tails,
    "skewed": skewed,
    "quiet weekends": weekly,
    "steady, 15 nights": lambda rng: steady(rng, 15),
    "got 10% faster": stepped(steady, -0.1, 20),
}
FOUND = {
    "5% step *": stepped(steady, 0.05),
    "10% step *": stepped(steady, 0.1),
    "5% step, drifting": stepped(drifting, 0.05),
    "10% step, heavy tails": stepped(heavy_tails, 0.1),
    "5% step, 30 nights on": stepped(steady, 0.05, 30),
    "10% creep": lambda rng: steady(rng) + np.linspace(0, 0.1, NIGHTS),
}


def with_strays(logs, rng):
    strays = (rng.random(len(logs)) < 0.03) * rng.uniform(0.1, 0.5, len(logs))
    return 100 * np.exp(logs + strays)


def by_opharness(times):
    points = np.zeros(len(times), POINT)
    points["time_us"] = times
    points["low_us"] = points["high_us"] = points["control"] = np.nan
    key = SeriesKey("op", "case", "card", "device")
    series = Series(key, points, np.arange(len(times)), np.zeros(len(times)), (), 0.05)
    return assess(series).rise is not None


def by_asv(times):
    return detect_regressions(detect_steps(times.tolist()), SMALLEST_STEP)[2] is not None


def by_pelt(times):
    logs = np.log(times)
    noise = np.median(np.abs(np.diff(logs))) / 0.954
    search = ruptures.Pelt(model="l1", min_size=3, jump=1).fit(logs)
    edges = search.predict(pen=noise * math.log(len(logs)))
    levels = [np.median(part) for part in np.split(logs, edges[:-1])]
    return levels[-1] - min(levels) >= math.log1p(SMALLEST_STEP)


DETECTORS = {"opharness": by_opharness, "asv": by_asv, "PELT": by_pelt}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=100, help="of each kind")
    parser.add_argument("--seed", type=int, default=2718)
    parser.add_argument("--only", choices=DETECTORS, help="PELT takes nearly all the time")
    args = parser.parse_args()
    names = [args.only] if args.only else list(DETECTORS)
    rng = np.random.default_rng(args.seed)
    seconds = dict.fromkeys(names, 0.0)
    for title, kinds in (("False alarms", FALSE_ALARMS), ("Found", FOUND)):
        print(f"{title:26}" + "".join(f"{name:>11}" for name in names))
        for kind, make in kinds.items():
            batch = [with_strays(make(rng), rng) for _ in range(args.series)]
            print(f"  {kind:24}", end="")
            for name in names:
                start = time.process_time()
                print(f"{np.mean([DETECTORS[name](times) for times in batch]):11.1%}", end="")
                seconds[name] += time.process_time() - start
            print(flush=True)
    count = args.series * (len(FALSE_ALARMS) + len(FOUND))
    print(f"{'ms a series':26}" + "".join(f"{1e3 * seconds[name] / count:11.2f}" for name in names))


if __name__ == "__main__":
    main()
