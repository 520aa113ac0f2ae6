import dataclasses
import itertools
import shutil
from pathlib import Path

import pytest

from opharness.runner.case_runner import CaseRunner
from opharness.runner.project import Options, Project
from opharness.suite.sweep.all_cases import all_cases

_NUMBERS = itertools.count()


class Bench:
    """Runs the ops of subjects.py on the simulator."""

    def __init__(self, project):
        self.project = project
        self.runner = CaseRunner(project)

    def suite(self, op, more="", reference="aten::neg"):
        path = self.project.root / f"{next(_NUMBERS)}.toml"
        name = op if ":" in op else f"odd::{op}"
        path.write_text(
            f'op = "{name}"\nreference = "{reference}"\nargs.x = "N"\n'
            f'sweep = {{ dtype = ["float32"], N = [64] }}\n{more}\n'
        )
        return self.project.suite(path)

    def run(self, suite, check="accuracy", **changes):
        case = next(one for one in all_cases(suite, "default") if one.check == check)
        return self.runner.run(suite, dataclasses.replace(case, **changes))


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("odd")
    for name in ("subjects.py", "queued.asc", "wrappers.py"):
        shutil.copy(Path(__file__).with_name(name), root)
    (root / "pyproject.toml").write_text('[tool.opharness]\nload = ["subjects"]\n')
    return root


@pytest.fixture(scope="package")
def project(root):
    with Project(root, Options("sim")) as project:
        yield project


@pytest.fixture(scope="package")
def bench(project):
    return Bench(project)
