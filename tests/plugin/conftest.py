import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from tests.conftest import QUICK_PYTEST

ROOT = Path(__file__).parents[2]
PATIENCE_S = 300

PRELUDE = """
import ctypes, os, sys, time
import torch

library = torch.library.Library("demo", "FRAGMENT")

def op(schema):
    def register(function):
        library.define(function.__name__ + schema)
        for key in ("CPU", "PrivateUse1"):
            library.impl(function.__name__, function, key)
    return register
"""


class Project:
    """A user's project with ops in `demo::`, run by a pytest of its own."""

    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))

    def ops(self, source):
        self.write("pyproject.toml", '[tool.opharness]\nload = ["ops.py"]\nnamespaces = ["demo"]\n')
        self.write("ops.py", PRELUDE + textwrap.dedent(source))

    def suite(self, op, sizes="[8, 40]", top="", sweep="", reference="aten::neg"):
        """For an op of one float32 vector."""
        self.write(
            f"suites/{op}.toml",
            f'op = "demo::{op}"\nreference = "{reference}"\n{top}\n[args]\nx = "N"\n'
            f'[sweep]\ndtype = ["float32"]\nN = {sizes}\n{sweep}\n',
        )

    def samples(self):
        self.write("pyproject.toml", '[tool.opharness]\nload = ["cpp_extension"]\n')
        copy = self.path.parent / "cpp_extension"  # a kernel's object is reused only in one folder
        shutil.copytree(ROOT / "opharness/samples/cpp_extension", copy, dirs_exist_ok=True)
        (self.path / "cpp_extension").symlink_to(copy)
        for folder in ("suites", "references"):
            shutil.copytree(ROOT / folder, self.path / folder)

    def run(self, *arguments):
        return self.pytester.runpytest_subprocess("--opharness", *arguments, timeout=PATIENCE_S)

    def check(self, *arguments, device="cpu"):
        """A quick run of the correctness half."""
        quick = ("--opharness-sweep=smoke", "--opharness-only=correctness")
        return self.run(f"--opharness-device={device}", *quick, *arguments)

    def start(self, *arguments):
        command = [sys.executable, "-m", "pytest", "--opharness", *arguments]
        return subprocess.Popen(
            command,
            cwd=self.path,
            stdout=subprocess.DEVNULL,
            # A shell's background job inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def results(self, run="reports/latest"):
        lines = (self.path / run / "results.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def summary(self):
        return (self.path / "reports/latest/summary.md").read_text()

    def info(self):
        return json.loads((self.path / "reports/latest/run.json").read_text())

    def outcomes(self, run="reports/latest"):
        return {(one["op"], one["case"]): one["outcome"] for one in self.results(run)}

    def processes(self):
        """Everything that is running in the project's folder, but for this test."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if (entry / "cwd").readlink() == self.path and int(entry.name) != os.getpid():
                    found.append(int(entry.name))
            except OSError:
                continue
        return found


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def project(pytester, monkeypatch, tmp_path):
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("CI", "true")  # pytest prints more there, so test what it prints there
    monkeypatch.setenv("OPHARNESS_LOCKS", str(tmp_path / "locks"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("plugins")), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_ADDOPTS", f"{QUICK_PYTEST} -p no_plots")
    for variable in ("PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT"):
        monkeypatch.delenv(variable, raising=False)
    return Project(pytester)
