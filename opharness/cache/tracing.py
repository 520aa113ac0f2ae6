"""Watches what a command and all its children read, by preloading tracer.cpp into them."""

# ruff: noqa: PTH114, PTH120

import contextlib
import functools
import os
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opharness.cache import variables
from opharness.cache.snapshot import MISSING, Files, Snapshot, stamp

LOG_VARIABLE = "OPHARNESS_TRACE"
CHANGED = "changed while it was in use"
_NO_FILES = ("/proc/", "/sys/", "/dev/")
_IN_CCACHE = re.compile(r"/([0-9a-f]|ccache-tmp|inode-cache[^/]*)(/|$)")
_ASK_A_SERVER = {"sccache", "docker", "podman", "ssh"}


@dataclass
class Accesses:
    stamps: dict[str, str] = field(default_factory=dict)  # of each path, as it was asked for
    written: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    unwatched: set[str] = field(default_factory=set)  # programs whose reads were not seen
    started_ns: int = 0

    def snapshot(self, files: Files, without: Path | None = None) -> Snapshot:
        """The paths with the folders that lead to them, since any of those may be a link."""
        paths = {*self.stamps} if without is None else _outside(self.stamps, without)
        folders = paths
        while folders := {os.path.dirname(path) for path in folders} - paths - {"/"}:
            paths |= folders
        # Most are headers that are not there. One missing folder stands for all that it would hold.
        snapshot = files.snapshot(
            path for path in sorted(paths) if files.state(os.path.dirname(path)) != MISSING
        )
        for path, old in self.stamps.items():
            if stamp(path) != old and not self._is_written(path):
                real = path if path in paths else _resolved(path)
                if real in paths:
                    snapshot[real] = "", CHANGED
        return snapshot

    def report(self, log: Path) -> None:
        """Adds these to the log of a wider trace."""
        records = [
            *(
                f"{'L' if path[-1] == '/' else 'S'}\t\t{old}\t{path}"
                for path, old in self.stamps.items()
            ),
            *(f"W\t\t\t{path}" for path in self.written),
            *(f"E\t\t\t{name}" for name in self.variables),
            *(f"X\t\t\t{name}" for name in self.unwatched),
        ]
        data = os.fsencode("\0".join([*records, ""]))
        with os.fdopen(os.open(log, os.O_WRONLY | os.O_APPEND), "wb") as file:
            file.write(data)

    def _is_written(self, path: str) -> bool:
        normal = Path(os.path.normpath(path))
        if not self.written.isdisjoint(map(str, (normal, *normal.parents))):
            return True
        wrote_in_it = (os.path.dirname(one) == str(normal) for one in self.written)
        return path.endswith("/") and any(wrote_in_it) and not self._has_new_file(normal)

    def _has_new_file(self, folder: Path) -> bool:
        """That someone else put there during the build."""
        with contextlib.suppress(OSError):
            files = (one for one in folder.iterdir() if one.is_file())
            new = (str(one) for one in files if one.lstat().st_ctime_ns > self.started_ns)
            return any(one not in self.written and one not in self.stamps for one in new)
        return False


@dataclass
class _Program:
    arguments: set[str] = field(default_factory=set)
    opened: set[str] = field(default_factory=set)
    stamps: list[tuple[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Trace:
    folder: Path
    environment: dict[str, str]  # for the commands to watch
    started_ns: int = field(default_factory=time.time_ns)

    def expect(self, program: str) -> None:
        """Call it for each command, to find out if the tracer does not get into it."""
        Accesses(unwatched={Path(program).name}).report(self.folder / "log")

    def accesses(self) -> Accesses:
        found = Accesses(variables={*variables.READ_BY_LIBC}, started_ns=self.started_ns)
        touched: dict[str, set[str]] = defaultdict(set)
        seen: dict[str, set[str]] = defaultdict(set)
        starts: Counter[str] = Counter()
        programs: dict[str, _Program] = defaultdict(_Program)
        records = Counter(os.fsdecode((self.folder / "log").read_bytes()).split("\0")[:-1])
        own_files = str(self.folder)
        for record, count in records.items():
            kind, name, old, subject = record.split("\t", 3)  # tracer.cpp names the kinds
            program = programs[name]
            if kind in "XP":
                starts[subject] += count if kind == "X" else -count
            elif kind == "E":
                found.variables.add(subject)
            elif kind == "A":
                program.arguments.add(subject)
            elif _is_file(subject):
                if kind == "R" or subject.endswith(".py"):  # Python opens the .pyc instead
                    program.opened.add(subject)
                if kind == "W":
                    found.written.add(os.path.normpath(subject))
                elif kind == "T":
                    touched[os.path.normpath(subject)].add(old)
                elif not subject.startswith(own_files):
                    path = subject.removesuffix("/.").rstrip("/") + "/" * (kind == "L")
                    program.stamps.append((path or "/.", old))
        for name, program in programs.items():
            if name:  # the others were reported by the object cache
                found.variables |= variables.named_by(name, program.arguments, program.opened)
            for path, old in _inputs(name, program):
                seen[path].add(old)
        for path, olds in seen.items():
            own = touched.get(os.path.normpath(path), set()) if touched else set()
            if len(olds - own) > 1:
                found.stamps[path] = CHANGED
            else:
                found.stamps[path] = now if own and (now := stamp(path)) in own else min(olds)
        found.unwatched = {*+starts} | (_ASK_A_SERVER & programs.keys())
        return found


@contextlib.contextmanager
def trace(tracer: Path, environment: Mapping[str, str], place: Path) -> Iterator[Trace]:
    """The log and the commands' temporary files are in a new folder in `place`."""
    with (
        tempfile.TemporaryDirectory(prefix="trace-", dir=place, ignore_cleanup_errors=True) as name,
        tracer.open("rb") as file,
    ):
        Path(name, "log").touch()
        is_plain = {" ", ":"}.isdisjoint(str(tracer))  # either one ends a name in LD_PRELOAD
        library = str(tracer) if is_plain else f"/proc/{os.getpid()}/fd/{file.fileno()}"
        added = {
            "LD_PRELOAD": f"{library}:{environment.get('LD_PRELOAD', '')}",
            LOG_VARIABLE: f"{name}/log",
            "TMPDIR": name,
            # Or a program that was built with AddressSanitizer refuses to start.
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{environment.get('ASAN_OPTIONS', '')}",
        }
        yield Trace(Path(name), {**environment, **added})


def untraced(environment: Mapping[str, str]) -> dict[str, str]:
    """A build's environment as it was before `trace` added to it."""
    plain = variables.for_build(environment)
    if LOG_VARIABLE in environment and (others := plain.pop("LD_PRELOAD", "").partition(":")[2]):
        plain["LD_PRELOAD"] = others
    return plain


def _is_file(path: str) -> bool:
    is_live = path.startswith(_NO_FILES) and not path.startswith("/dev/shm/")
    return not is_live and "/__pycache__" not in path


def _inputs(name: str, program: _Program) -> list[tuple[str, str]]:
    """Two tools look at much that has no bearing on what they write."""
    if name == "ccache":
        return [one for one in program.stamps if not _IN_CCACHE.search(one[0])]
    # make lists each source's folder, but CMake's makefiles use nothing that it finds.
    if name in ("make", "gmake") and all(map(_is_cmakes, program.opened)):
        return [one for one in program.stamps if not one[0].endswith("/")]
    return program.stamps


def _is_cmakes(makefile: str) -> bool:
    if "/CMakeFiles/" in makefile or not Path(makefile).is_file():
        return True
    with Path(makefile).open("rb") as file:
        return file.readline().startswith(b"# CMAKE generated file")


def _outside(paths: Mapping[str, str], folder: Path) -> set[str]:
    """Leaves out what is in the folder, but not what a link or a `..` leads to from there."""
    inside, real_folder = f"{folder}/", functools.cache(os.path.realpath)
    found = set()
    for path in paths:
        if path.startswith(inside):
            parent, name = os.path.split(path)
            is_plain = name != ".." and not os.path.islink(path)
            path = f"{real_folder(parent)}/{name}" if is_plain else _resolved(path)
        if not f"{path}/".startswith(inside):
            found.add(path)
    return found


def _resolved(path: str) -> str:
    return os.path.realpath(path) + "/" * path.endswith("/")
