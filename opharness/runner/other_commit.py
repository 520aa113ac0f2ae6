"""Another commit of the project, built apart from the user's checkout, to run given cases on."""

import contextlib
import dataclasses
import functools
from pathlib import Path

from opharness import git
from opharness.errors import UserError, at
from opharness.project_root import shown
from opharness.runner.case_runner import CaseRunner
from opharness.runner.planning import may_name
from opharness.runner.project import Project
from opharness.suite import Suite


class OtherCommit(contextlib.AbstractContextManager["OtherCommit"]):
    """Raises UserError wherever the commit cannot be had, built or loaded."""

    def __init__(self, home: Project, commit: str) -> None:
        self.commit, self._home = commit, home
        home.supervisor.replace()  # an idle torch_npu polls, and would slow the build
        self.project = home.at(commit)
        self.runner = CaseRunner(self.project)
        try:
            self.project.load(self.project.settings.load, "pyproject.toml")
        except BaseException:
            self.project.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.runner.stop()
        self.project.close()

    @functools.cached_property
    def _edited_since(self) -> set[Path]:
        return git.changed_since(git.top(self._home.root), self.commit)

    def bound(self, suite: Suite) -> Suite:
        """Another commit's suite on this one's op, so that both get the very same call."""
        project, name = self.project, suite.op.name
        files = []
        for path in project.suite_paths:
            with contextlib.suppress(UserError):  # a suite that is broken loads nothing
                files.append(project.read(path))
        own = [one for one in files if may_name(one.op, name)]
        for file in own:
            project.load(file.load, file.path)
        if not own:  # its suite is new, or guessed
            project.discover()
            with contextlib.suppress(UserError, OSError):
                project.load(self._home.read(self._home.root / suite.path).load, suite.path)
        if suite.op.is_function:
            return suite
        try:
            op = project.describe(name)
        except UserError:
            raise UserError("It lacks the op.") from None
        if [one.name for one in op.parameters] != [one.name for one in suite.op.parameters]:
            raise UserError("Its op takes other arguments.")
        return dataclasses.replace(suite, op=op)

    def check_own_code(self, suite: Suite, all_of_it: bool) -> None:
        """Once the op has run. Without `all_of_it`, what git lacks is known to be unchanged."""
        loaded, tree = self.runner.files(suite), self.runner.work_tree
        assert tree is not None
        if newer := sorted(loaded.read & self._edited_since):
            raise UserError(f"It reads {shown(newer[0])} from your checkout, and not its own copy.")
        if all_of_it and (outside := tree.provenance(suite, loaded, self.project.builds).outside):
            raise UserError(
                f"Its ops come from {shown(outside[0])}, which is in no commit. "
                "Give `load` the folder that builds them."
            )


def named_commit(home: Project, commit: str) -> OtherCommit:
    """For one that the user gave, so that an error says which it was."""
    with at(f"Commit {git.short(commit)}"):
        return OtherCommit(home, commit)
