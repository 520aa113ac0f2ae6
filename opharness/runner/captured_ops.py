"""Readies a project's builds for a capture, and finds the captured ops in its device process."""

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from opharness.build.loads import module_in_folder
from opharness.capture.orders import Orders
from opharness.capture.spool import Captured
from opharness.device.protocol import job
from opharness.errors import UserError, at
from opharness.ops.schema import OpInfo
from opharness.runner.planning import main_file
from opharness.runner.project import JOBS, Project


class CapturedOps:
    def __init__(self, project: Project) -> None:
        """Builds all that the settings and the suites load."""
        self.project, settings = project, project.settings
        self._files = [project.read(path) for path in project.suite_paths]
        with at("pyproject.toml"):
            self._builds = {settings.load: project.built(settings.load)}
        for file in self._files:
            with contextlib.suppress(UserError):  # reported if its op is called
                self._builds[file.load] = project.built(file.load)

    def orders(self, spool: Path, keep_values: bool, testing: bool) -> Orders:
        project, builds = self.project, self._builds.values()
        loads = list(dict.fromkeys(entry for one in builds for entry in one.entries))
        modules = {name: str(file) for one in builds for name, file in one.modules.items()}
        sources = (
            Path(one) for one in loads if one.endswith(".py") and one not in modules.values()
        )
        folders = [one.parents[one.stem == "__init__"] for one in sources]
        folders += (one for one in map(Path, loads) if one.is_absolute() and one.is_dir())
        return Orders(
            spool=str(spool),
            root=str(project.root),
            device=project.target.torch_type,
            namespaces=list(project.settings.namespaces),
            modules=modules,
            folders=[str(one) for one in dict.fromkeys([project.root, *folders])],
            loads=loads,
            keep_values=keep_values,
            testing=testing,
        )

    def find(self, call: Captured) -> tuple[OpInfo, Path | None, list[str]]:
        """The op; its suite's file, if it has one; and else what a suite of it would `load`."""
        project, own = self.project, self._own_ops
        paths = []
        for path, file in zip(project.suite_paths, self._files, strict=True):
            if file.op.partition(".")[0] == call.op.partition(".")[0]:
                project.load(file.load, file.path)
                with contextlib.suppress(UserError):  # it relies on another suite's `load`
                    paths += [path] * (project.describe(file.op).name == call.op)
        loads = [] if paths or call.op in own else self._portable(call.loads)
        if not (paths or loads or call.op in own):
            raise UserError("nothing that can be imported registers it. Move that into a module.")
        project.load(loads, "the module that registers it")
        return project.describe(call.op), main_file(call.op, paths) if paths else None, loads

    @functools.cached_property
    def _own_ops(self) -> set[str]:
        """Those of the project's own `load`. A second copy of their library would abort."""
        return {op.name for op in self.project.call(job(JOBS.discover, ()))}

    def _portable(self, origins: Sequence[str]) -> list[str]:
        """Paths from the root, and in place of what we built, the entries that build it."""
        found: list[str] = []
        for origin in origins:
            module, folder = module_in_folder(origin) or ("", origin)
            builders = (own for own, one in self._builds.items() if one.gives(module or origin))
            if (builder := next(builders, None)) is not None:
                found += builder
            elif not Path(folder).is_absolute() or "site-packages" in folder:
                found.append(origin)
            else:
                near = os.path.relpath(folder, self.project.root)
                found.append(f"{module} in {near}".removesuffix(" in .") if module else near)
        return list(dict.fromkeys(found))
