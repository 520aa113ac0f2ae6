"""Gated nights on `cpu`, with and without pairs, on ops that spin as a real machine's times move.

Give a CSV as `opharness import` takes it. Each op follows one of its series, by a file outside the
repository. Every night has a new commit. On some, a few ops also get 5% slower, and are mended on
the next. The peer is the same night in a copy with no git, so that the history alone judges it.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

OPS = """
import json, os, random, time, torch
from slower import SLOWER

MACHINE = json.load(open(os.environ["MACHINE"]))
library = torch.library.Library("spin", "FRAGMENT")
luck = random.Random(os.urandom(8))
process = luck.gauss(1, MACHINE["process"])

def spinning(seconds):
    def op(x):
        end = time.perf_counter() + seconds
        result = -x
        while time.perf_counter() < end:
            pass
        return result
    return op

for name, factor in MACHINE["ops"].items():
    seconds = 1e-3 * factor * process * luck.gauss(1, MACHINE["process"])
    library.define(name + "(Tensor x) -> Tensor")
    library.impl(name, spinning(seconds * (1.05 if name in SLOWER else 1)), "CPU")
"""
SUITE = """op = "spin::{}"
reference = "aten::neg"
args.x = "N"
sweep = {{ dtype = "float32", N = [8] }}
benchmark = [{{ N = 8 }}]
"""


def machine(csv, count, rng):
    """A row of factors for each night."""
    times = pd.read_csv(csv).pivot_table(index="date", columns=["op", "case"], values="time_us")
    times = times.dropna(axis=1)
    chosen = times.iloc[:, rng.choice(times.shape[1], count, replace=False)]
    return (chosen / chosen.median()).to_numpy()


def make_project(root, names):
    (root / "suites").mkdir(parents=True)
    (root / "ops.py").write_text(OPS)
    (root / "pyproject.toml").write_text('[tool.opharness]\nload = ["ops.py"]\n')
    (root / ".gitignore").write_text("reports\n__pycache__\n")
    for name in names:
        (root / f"suites/{name}.toml").write_text(SUITE.format(name))


def git(root, *words):
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    subprocess.run(["git", *identity, *words], cwd=root, check=True, capture_output=True)


def night(root, *options):
    """Whether it is red, the ops blamed on anything but the machine, and its seconds."""
    command = [sys.executable, "-m", "pytest", "--opharness", "--opharness-device=cpu", *options]
    began = time.perf_counter()
    done = subprocess.run([*command, "--opharness-only=benchmark"], cwd=root, capture_output=True)
    seconds = time.perf_counter() - began
    listing = [sys.executable, "-m", "opharness", "regressions", "--json"]
    found = json.loads(subprocess.run(listing, cwd=root, capture_output=True).stdout)
    blamed = {one["op"][6:] for one in found if one["confirmed"] and one["cause"] != "machine"}
    return done.returncode != 0, blamed, seconds


def pairing_cost(root):
    """The seconds of the pairs and of the timings alone, without start-up and the report."""
    from opharness.runner.project import Options, Project
    from opharness.runner.record import Terms
    from opharness.runner.run import Run

    said = []
    terms = Terms(root.parent / "cost", gate=True, only="benchmark", against="HEAD")
    run = Run(Project(root, Options("cpu")), terms, lambda _: said.append(time.time()))
    cases = run.plan.every_benchmark()
    began = time.time()
    folder = run.complete(cases).report.parent
    run.close()
    return (folder / "remeasurements.jsonl").stat().st_mtime - said[0], said[0] - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--ops", type=int, default=20)
    parser.add_argument("--steps", type=int, default=10, help="ops slowed on every fourth night")
    parser.add_argument("--process-noise", type=float, default=0.01, help="of each process and op")
    parser.add_argument("--seed", type=int, default=2718)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the projects in")
    args = parser.parse_args()
    rng, names = np.random.default_rng(args.seed), [f"op{number}" for number in range(args.ops)]
    folder = args.keep or Path(tempfile.mkdtemp())
    roots = {"paired": folder / "paired", "history alone": folder / "alone"}
    for root in roots.values():
        make_project(root, names)
    git(roots["paired"], "init")
    os.environ |= {"MACHINE": str(folder / "machine.json"), "PYTHONDONTWRITEBYTECODE": "1"}
    tallies = {name: Counter() for name in roots}
    for number, factors in enumerate(machine(args.csv, args.ops, rng)):
        state = {"ops": dict(zip(names, factors, strict=True)), "process": args.process_noise}
        (folder / "machine.json").write_text(json.dumps(state))
        slower = rng.choice(names, args.steps * (number % 4 == 2), replace=False).tolist()
        for root in roots.values():
            (root / "slower.py").write_text(f"SLOWER = {slower}  # night {number}\n")
        git(roots["paired"], "add", "--all")
        git(roots["paired"], "commit", "-m", f"Night {number}")
        print(f"night {number}", end="\r", flush=True)
        for name, root in roots.items():
            red, blamed, seconds = night(root, "--opharness-gate")
            tallies[name].update(steps=len(slower), found=len(blamed & set(slower)))
            tallies[name].update(innocent=len(blamed - set(slower)), seconds=round(seconds))
            tallies[name].update({"unchanged nights": not slower, "red": red and not slower})
    for name, tally in tallies.items():
        print(name, dict(tally))
    pairs_s, alone_s = pairing_cost(roots["paired"])
    print(f"Pairs took {pairs_s:.1f} s, and timing alone {alone_s:.1f} s")
    if not args.keep:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
