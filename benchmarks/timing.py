"""Accuracy on CPU ops of known duration, and the time taken, beside two peers at their defaults.

python benchmarks/timing.py [--repeats 3]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"

DURATIONS_US = (200, 500, 1000, 5000, 20000)
# pytest-benchmark is a fixture, so it runs under pytest. Only the fixture's call is counted.
PEER_TEST = """
import json, time, pytest
from timing import spinner

@pytest.mark.parametrize("us", {durations})
def test_spin(benchmark, us):
    began = time.perf_counter()
    benchmark(spinner(us))
    row = us, benchmark.stats.stats.median * 1e6, time.perf_counter() - began
    with open("rows.jsonl", "a") as rows:
        print(json.dumps(row), file=rows)
"""


def spinner(us):
    def spin():
        end = time.perf_counter_ns() + us * 1000
        while time.perf_counter_ns() < end:
            pass

    return spin


def in_process(measure_us, durations):
    measure_us(spinner(100))  # imports are not measuring
    for us in durations:
        began = time.perf_counter()
        yield us, measure_us(spinner(us)), time.perf_counter() - began


def with_opharness(durations):
    import opharness

    return in_process(lambda op: opharness.measure(op).time_us, durations)


def with_torch(durations):
    from torch.utils.benchmark import Timer

    return in_process(
        lambda op: Timer("op()", globals={"op": op}).blocked_autorange().median * 1e6, durations
    )


def with_pytest_benchmark(durations):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_peer.py").write_text(PEER_TEST.format(durations=durations))
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parent)}
        command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"pytest-benchmark did not run; is it installed?\n{done.stdout[-2000:]}")
        return [json.loads(line) for line in Path(folder, "rows.jsonl").read_text().splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    durations = DURATIONS_US * parser.parse_args().repeats
    tools = {
        "opharness": with_opharness,
        "torch.utils.benchmark": with_torch,
        "pytest-benchmark": with_pytest_benchmark,
    }
    rows = {name: list(run(durations)) for name, run in tools.items()}
    print("Worst error of the median, and median time taken")
    print(f"{'op':>9}", *(f"{name:>23}" for name in tools), f"{'share of quicker peer':>23}")
    for us in DURATIONS_US:
        found = [[row for row in rows[name] if row[0] == us] for name in tools]
        errors = [max((row[1] / us - 1 for row in each), key=abs) for each in found]
        ours, *peers = seconds = [median(row[2] for row in each) for each in found]
        cells = (f"{e:+.2%} in {s * 1e3:5.0f} ms" for e, s in zip(errors, seconds, strict=True))
        print(f"{us:>6} µs", *(f"{cell:>23}" for cell in cells), f"{ours / min(peers):>23.0%}")
    print("Targets: an error within 3%; up to 1,000 µs, a share of at most 33%.")


if __name__ == "__main__":
    main()
