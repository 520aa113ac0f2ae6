"""Runs the samples many times: with other seeds, gated on the wall clock, and killed at random."""

import argparse
import contextlib
import itertools
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PYTEST = (sys.executable, "-m", "pytest", "--opharness")
SMOKE = ("--opharness-sweep=smoke", "--opharness-only=correctness")
KILLED = (*PYTEST, *SMOKE, "-n1", "-v", "-k", "not float32 and not bfloat16", "suites/my_add.toml")
GENERATIONS = {"pytest": 0, "worker": 1, "device process": 3}  # the second is the fork server
POLL_S = 0.1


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
    """A run is mostly imports, which use one core, so each of two copies takes half the kills."""
    folders = [folder, shutil.copytree(folder, folder.with_name("twin"))]
    victims = list(itertools.islice(itertools.cycle(GENERATIONS), count))
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(_kill_each, folders, (victims[::2], victims[1::2]), (0, 1))
    first.update(second)  # unlike +, this keeps the zeros
    print(f"killed {dict(Counter(victims))}: {dict(first)}")


def _kill_each(folder: Path, victims: list[str], seed: int) -> Counter[str]:
    chance, problems = random.Random(seed), Counter[str]()
    subprocess.run(KILLED, cwd=folder, capture_output=True, check=True)  # which builds
    lives, total = _lifetimes(folder), len(records(folder / "reports/latest"))
    for victim in victims:
        hit = False
        while not hit:  # it may have ended sooner than usual
            before = set((folder / "reports/runs").glob("[!.]*"))
            hit, status, shown = _run_and_kill(folder, victim, lives[victim], chance)
        deadline = time.monotonic() + 20
        while processes_in(folder) and time.monotonic() < deadline:
            time.sleep(POLL_S)
        problems["left running"] += bool(processes_in(folder))
        runs = set((folder / "reports/runs").glob("[!.]*")) - before
        kept = Counter(result["outcome"] for new in runs for result in records(new))
        problems["results lost"] += kept["passed"] < shown
        problems["cases unaccounted for"] += victim != "pytest" and kept.total() not in (0, total)
        problems["silent passes"] += status == 0 and kept["passed"] + kept["skipped"] < total
    last = subprocess.run(KILLED, cwd=folder, capture_output=True)
    problems["next run failed"] += last.returncode != 0
    return problems


def _lifetimes(folder: Path) -> dict[str, float]:
    """For how many seconds of a run each kind of process is there."""
    seen: dict[str, list[float]] = {victim: [] for victim in GENERATIONS}
    run = subprocess.Popen(KILLED, cwd=folder, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        for victim, moments in seen.items():
            moments += [time.monotonic()] if _find(folder, run.pid, victim) else []
        time.sleep(POLL_S)
    return {victim: moments[-1] - moments[0] for victim, moments in seen.items()}


def _run_and_kill(
    folder: Path, victim: str, life_s: float, chance: random.Random
) -> tuple[bool, int, int]:
    """Whether the victim was there to kill, the exit status, and the passes that were shown."""
    with tempfile.TemporaryFile("w+") as output:
        run, hit = subprocess.Popen(KILLED, cwd=folder, stdout=output, stderr=output), False
        while run.poll() is None and not _find(folder, run.pid, victim):
            time.sleep(POLL_S)
        time.sleep(chance.uniform(0, life_s))
        with contextlib.suppress(ProcessLookupError, IndexError):
            os.kill(chance.choice(_find(folder, run.pid, victim)), signal.SIGKILL)
            hit = True
        status = run.wait(300)
        output.seek(0)
        return hit, status, len(re.findall(r"\] PASSED ", output.read()))


def _find(folder: Path, controller: int, victim: str) -> list[int]:
    parents = processes_in(folder)
    generation = [controller] if controller in parents else []
    for _ in range(GENERATIONS[victim]):
        generation = [pid for pid, parent in parents.items() if parent in generation]
    return generation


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
