"""A user's project: its settings and suites, bound to the ops that its extensions register."""

import contextlib
import functools
import os
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from opharness import git
from opharness.build.checkouts import checkout
from opharness.build.folders import Built, build_folder
from opharness.build.loads import Loads, find_loads
from opharness.device.faults import DeviceFault, ProcessLost
from opharness.device.process import ForkServer
from opharness.device.protocol import Job, Value, job, stand_in
from opharness.device.seat import Seat
from opharness.device.supervisor import Supervisor
from opharness.errors import UserError
from opharness.machine.target import DeviceName, choose_target
from opharness.ops.schema import OpInfo
from opharness.results import DeviceInfo
from opharness.suite import Suite
from opharness.suite.reading.binding import SuiteFile, bind, read_suite
from opharness.suite.reading.inference import bare_suite, find_reference, infer_suite
from opharness.suite.reading.settings import load_settings
from opharness.suite.sweep.all_cases import SweepLevel

if TYPE_CHECKING:
    from opharness.runner.jobs import Jobs

JOBS: "Jobs" = stand_in


@dataclass(frozen=True)
class Options:
    device: DeviceName = "auto"
    sweep: SweepLevel = "default"
    seed: int = 0


class Project(contextlib.AbstractContextManager["Project"]):
    """Opens no device until one is needed. Close it, or use it in a `with`.

    A `seat` gives it its card. A `server` that was started early saves waiting for torch.
    """

    jobs = "opharness.runner.jobs:Jobs"  # the class that JOBS stands for

    def __init__(
        self,
        root: Path,
        options: Options | None = None,
        seat: Seat | None = None,
        server: ForkServer | None = None,
    ) -> None:
        self.root = root
        self.options = options or Options()
        self.settings = load_settings(root)
        device, simulator = self.options.device, self.settings.simulator
        self.target = seat.target if seat else choose_target(device, simulator)
        self._seat, self._server = seat, server
        # pytest will soon capture stderr, in an xdist worker too, and a wait has to be seen.
        self._terminal = os.dup(2)
        weakref.finalize(self, os.close, self._terminal)
        self._opened = contextlib.ExitStack()
        self._supervisor: Supervisor | None = None
        self.builds: dict[Path, Built] = {}  # by their source folders
        self._files: dict[Path, SuiteFile] = {}
        self._suites: dict[Path, Suite] = {}
        self._loaded: dict[tuple[str, ...], str | None] = {}  # who failed to load them, if anyone

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    @property
    def supervisor(self) -> Supervisor:
        return self._supervisor or self.start()

    def start(self) -> Supervisor:
        """Builds and loads what the settings name, while torch is being imported."""
        own = self._opened.enter_context
        seat = self._seat or own(contextlib.closing(Seat(self.target, self._tell)))
        server = self._server or own(contextlib.closing(ForkServer(self.root)))
        self._supervisor = own(contextlib.closing(Supervisor(seat, server, self.jobs)))
        self.load(self.settings.load, "pyproject.toml")
        return self._supervisor

    def at(self, commit: str) -> "Project":
        """As it was in that commit, on the same card. Nothing is built or loaded yet."""
        repository = git.top(self.root)
        copy = checkout(repository, git.commit_of(repository, commit))
        root = copy / self.root.resolve().relative_to(repository)
        if not root.is_dir():
            raise UserError(f"It has no folder {root.relative_to(copy)}.")
        other = Project(root, self.options, self.supervisor.seat)
        other._supervisor = self.supervisor.for_copy(repository, copy)
        other._opened.callback(other._supervisor.replace)
        return other

    @property
    def info(self) -> DeviceInfo:
        return self.supervisor.info

    @functools.cached_property
    def suite_paths(self) -> list[Path]:
        folder = self.settings.suites
        found = filter(self.is_suite, folder.rglob("*.toml"))
        return sorted(path for path in found if "/." not in f"/{path.relative_to(folder)}")

    def is_suite(self, path: Path) -> bool:
        # Editors and macOS leave hidden twins of a file beside it.
        return path.suffix == ".toml" and path.name[0] != "." and path.name != "pyproject.toml"

    def read(self, path: Path) -> SuiteFile:
        if path not in self._files:
            self._files[path] = read_suite(path, self.root, self.settings)
        return self._files[path]

    def suite(self, path: Path) -> Suite:
        if path not in self._suites:
            file = self.read(path)
            self.load(file.load, file.path)
            with _blamed_on(file.path):
                op = self.describe(file.op, file.document.signature)
            self._suites[path] = self._resolved(bind(file, op))
        return self._suites[path]

    def inferred(self, op: OpInfo) -> Suite | None:
        reference = find_reference(op, self.root, self.settings)
        if reference is None:
            return None
        signature = self.call(job(JOBS.signature, op, reference))
        suite = infer_suite(op, self.root, self.settings, signature)
        return suite and self._resolved(suite)

    def bare(self, op: OpInfo, guess: bool) -> Suite:
        """With the project's settings and no cases. `guess` looks for a reference."""
        reference = find_reference(op, self.root, self.settings) if guess else None
        return self._resolved(bare_suite(op, self.settings, reference))

    def describe(self, name: str, signature: str | None = None) -> OpInfo:
        return self.call(job(JOBS.describe, name, signature))

    def discover(self) -> list[OpInfo]:
        """The user's ops, in all that the settings and the readable suites load."""
        for path in self.suite_paths:
            with contextlib.suppress(UserError):  # reported where that suite is used
                self.load(self.read(path).load, self.read(path).path)
        return self.call(job(JOBS.discover, self.settings.namespaces))

    def call(self, work: Job[Value]) -> Value:
        try:
            return self.supervisor.call(work)
        except (ProcessLost, DeviceFault) as error:
            self.supervisor.replace()
            output = error.output if isinstance(error, ProcessLost) else ""
            raise UserError(f"The device process failed: {error}.\n{output}".strip()) from None

    def _tell(self, line: str) -> None:
        with contextlib.suppress(OSError):
            os.write(self._terminal, f"\nopharness: {line}\n".encode(errors="replace"))

    def _resolved(self, suite: Suite) -> Suite:
        """Imports the suite's functions now, so that a bad one is one error, not one a case."""
        with _blamed_on(suite.path):
            self.call(job(JOBS.resolve, suite))
        self.supervisor.note_modes(self.call(job(JOBS.modes)))
        return suite

    def built(self, entries: Sequence[str]) -> Loads:
        return find_loads(entries, self.root, self.target, self._build)

    def _build(self, source: Path) -> Built:
        """Once a run: watched tests may change the environment while they have a build loaded."""
        if source not in self.builds:
            self.builds[source] = build_folder(source, self.target, self.settings.cmake)
        return self.builds[source]

    def load(self, entries: Sequence[str], owner: str) -> None:
        key, supervisor = tuple(entries), self.supervisor
        if key not in self._loaded:
            self._loaded[key] = owner
            with _blamed_on(owner):
                supervisor.load(self.built(key).entries)
            self._loaded[key] = None
            supervisor.note_modes(self.call(job(JOBS.modes)))
        elif first := self._loaded[key]:
            raise UserError(f"{owner}: {', '.join(key)} did not load. See the error for {first}.")


@contextlib.contextmanager
def _blamed_on(file: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        if file in str(error) or type(error) is not UserError:
            raise
        raise UserError(f"{file}: {error}") from None
