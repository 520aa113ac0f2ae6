"""Finds the case that a pytest id names, without pytest."""

from pathlib import Path

from opharness.errors import UserError
from opharness.runner.project import Project
from opharness.spelling import suggest
from opharness.suite import Case, Suite
from opharness.suite.description import elements
from opharness.suite.sweep.all_cases import SweepLevel, all_cases

INFERRED = "inferred-"  # in the id of an op with no suite
_SWEEPS: tuple[SweepLevel, ...] = ("default", "smoke", "full")


def named_case(project: Project, pytest_id: str) -> tuple[Suite, Case]:
    """With no case in the id, the suite's largest benchmark, at the op's own blockDim."""
    file, *names = pytest_id.split("::")
    if names and names[0].startswith(INFERRED):
        project.discover()
        op = project.describe(names.pop(0).removeprefix(INFERRED).replace(".", "::", 1))
        if (suite := project.inferred(op)) is None:
            raise UserError(f"{op.name} has no suite. Run `opharness init {op.name}`.")
    else:
        # As pytest takes it, or as pytest prints it.
        paths = [one.absolute() for one in (Path(file), project.root / file) if one.is_file()]
        if not (paths and project.is_suite(paths[0])):
            known = [project.read(one).path for one in project.suite_paths]
            raise UserError(
                f"{file!r} is not a suite. Give a pytest id, as `pytest --opharness --co -q` "
                f"lists them, or a suite's file. {suggest(file, known)}"
            )
        suite = project.suite(paths[0])
    if not names:
        cases = all_cases(suite, "default")
        timed = [one for one in cases if one.kind == "benchmark"] or cases
        return suite, max(timed, key=lambda one: (elements(one), one.block_dim is None))
    wanted = "::".join(names).rpartition("/")[2]
    for sweep in _SWEEPS:
        if found := next((one for one in all_cases(suite, sweep) if one.id == wanted), None):
            return suite, found
    ids = [one.id for one in all_cases(suite, "default")]
    raise UserError(f"{suite.path} has no case {wanted!r}. {suggest(wanted, ids)}")
