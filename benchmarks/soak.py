"""Runs the samples many times: with other seeds, gated on the wall clock, and killed at random."""

import argparse
import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

PYTEST = (sys.executable, "-m", "pytest", "--opharness")
SMOKE = ("--opharness-sweep=smoke", "--opharness-only=correctness")


def records(run: Path) -> list[dict[str, object]]:
    file = run / "results.jsonl"
    whole_lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [json.loads(line) for line in whole_lines]


def processes_in(folder: Path) -> dict[int, int]:
    """Each process whose working folder this is, with its parent."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (entry / "cwd").readlink() == folder:
                parent = (entry / "stat").read_text().rpartition(")")[2].split()[1]
                found[int(entry.name)] = int(parent)
    return found


def seeds(folder: Path, count: int) -> None:
    outcomes: Counter[object] = Counter()
    for seed in range(1, count + 1):
        command = (*PYTEST, "--opharness-only=correctness", f"--opharness-seed={seed}")
        subprocess.run(command, cwd=folder, capture_output=True)
        for result in records(folder / "reports/latest"):
            outcomes[result["outcome"]] += 1
            if result["outcome"] == "failed":
                print(f"seed {seed}: {result['op']} {result['case']}", flush=True)
    print(f"{count} seeds: {dict(outcomes)}")


def gates(folder: Path, count: int) -> None:
    environment = os.environ | {"OPHARNESS_SIM_CLOCK": "wall"}
    command = (*PYTEST, "--opharness-only=benchmark", "--opharness-gate", "-k", "float16")
    alarms, noisy = 0, []
    for _ in range(count):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        alarms += done.returncode != 0
        noisy += [bool(result.get("noisy")) for result in records(folder / "reports/latest")]
        if done.returncode:
            print(*done.stdout.splitlines()[-8:], sep="\n", flush=True)
    print(f"{count} gated runs: {alarms} alarms; {sum(noisy)} of {len(noisy)} timings were noisy")


def kills(folder: Path, count: int) -> None:
    chance = random.Random(0)
    command = (*PYTEST, *SMOKE, "-n1", "-v", "suites/my_add.toml")
    started = time.monotonic()
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    usual_s, total = time.monotonic() - started, len(records(folder / "reports/latest"))
    killed: Counter[str] = Counter()
    problems: Counter[str] = Counter()
    while killed.total() < count:
        victim = ("pytest", "worker", "device process")[killed.total() % 3]
        before = set((folder / "reports/runs").glob("[!.]*"))
        with tempfile.TemporaryFile("w+") as output:
            run = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
            time.sleep(chance.uniform(0.05, 1) * usual_s)
            if _kill(folder, run.pid, victim, chance):
                killed[victim] += 1
            else:  # not there at that moment
                run.terminate()
                victim = "pytest"
            run.wait(120)
            output.seek(0)
            shown = len(re.findall(r"\] PASSED ", output.read()))
        deadline = time.monotonic() + 20
        while processes_in(folder) and time.monotonic() < deadline:
            time.sleep(0.05)
        problems["left running"] += bool(processes_in(folder))
        runs = set((folder / "reports/runs").glob("[!.]*")) - before
        kept = [result for new in runs for result in records(new)]
        problems["results lost"] += sum(one["outcome"] == "passed" for one in kept) < shown
        problems["cases unaccounted for"] += victim != "pytest" and len(kept) not in (0, total)
        problems["silent passes"] += victim != "pytest" and not kept and run.returncode == 0
    problems["next run failed"] += subprocess.run(
        command, cwd=folder, capture_output=True
    ).returncode
    print(f"killed {dict(killed)}: {dict(problems)}")


def _kill(folder: Path, controller: int, victim: str, chance: random.Random) -> bool:
    parents = processes_in(folder)
    generation = [controller] if controller in parents else []
    for _ in range({"pytest": 0, "worker": 1, "device process": 3}[victim]):
        generation = [pid for pid, parent in parents.items() if parent in generation]
    with contextlib.suppress(ProcessLookupError, IndexError):
        os.kill(chance.choice(generation), signal.SIGKILL)
        return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=("seeds", "gates", "kills"))
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve() / "project"
        folder.mkdir()
        os.environ["OPHARNESS_LOCKS"] = f"{name}/locks"
        init = (sys.executable, "-m", "opharness", "init", "--sample")
        subprocess.run(init, cwd=folder, check=True, capture_output=True)
        {"seeds": seeds, "gates": gates, "kills": kills}[arguments.trial](folder, arguments.count)


if __name__ == "__main__":
    main()
