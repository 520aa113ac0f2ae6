"""Fixtures that run the zoo's ops, and those of checks/subjects.py, on `cpu` and `sim`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opharness.device.process import ForkServer
from opharness.machine.target import choose_target
from opharness.runner.case_runner import CaseRunner
from opharness.runner.project import Options, Project
from opharness.suite import Case, Suite, TensorSpec
from opharness.suite.sweep.all_cases import all_cases

ZOO = Path(__file__).parents[1] / "benchmarks" / "zoo"


class Bench:
    """A project with the zoo and `subjects.py` in it."""

    def __init__(self, project):
        self.project = project
        self._runner = CaseRunner(project)
        self._written = 0

    def suite(self, op, text=None):
        """The zoo's own suite, or one with this text for an op of `subjects.py`."""
        path = self.project.root / "suites" / f"{re.sub(':+', '-', op)}.toml"
        if text is not None:
            self._written += 1
            path = path.with_name(f"written-{self._written}.toml")
            path.write_text(f'op = "{op}"\nload = "subjects"\n{text}\n')
        return self.project.suite(path)

    def given(self, op, *shapes):
        """A suite with no reference, whose calls to a zoo op's `x` are given whole."""
        specs = (TensorSpec(shape, "float32") for shape in shapes)
        calls = tuple(
            Case(f"call{at}", "correctness", "float32", (), (("x", spec),), given=True)
            for at, spec in enumerate(specs)
        )
        return Suite(self.suite(op).op, "calls", calls=calls)

    def cases(self, suite, check=None, level="default"):
        every = all_cases(suite, level)
        return [one for one in every if one.kind == "correctness" and check in (None, one.check)]

    def results(self, suite, check=None, level="default"):
        return (self._runner.run(suite, case) for case in self.cases(suite, check, level))

    def first_failure(self, suite, check=None, level="default"):
        return next((one for one in self.results(suite, check, level) if one.errors), None)

    def script(self, suite, case, folder):
        return self._runner.save(suite, case, folder)


@pytest.fixture(scope="session")
def zoo_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("zoo")
    # In a process of its own, to keep the zoo's ops out of this one's dispatcher.
    subprocess.run([sys.executable, "-B", ZOO / "catalogue.py", root], check=True, timeout=300)
    shutil.copy(Path(__file__).parent / "checks/subjects.py", root)
    return root


class SharedServer(ForkServer):
    """Imports torch once for all modules. Each still gets device processes of its own."""

    def __init__(self, root, device):
        super().__init__(root)
        super().prepare(choose_target(device, {}), Project.jobs)

    def prepare(self, target, jobs):
        pass

    def close(self):
        pass


@pytest.fixture(scope="session")
def bench_on(zoo_root):
    servers = {}

    def bench(device):
        if device not in servers:
            servers[device] = SharedServer(zoo_root, device)
        with Project(zoo_root, Options(device), server=servers[device]) as project:
            yield Bench(project)

    yield bench
    for server in servers.values():
        ForkServer.close(server)


@pytest.fixture(scope="module")
def cpu(bench_on):
    yield from bench_on("cpu")


@pytest.fixture(scope="module")
def sim(bench_on):
    yield from bench_on("sim")
