"""A cache of what compilers write, keyed by the command and by all that it was seen to read.

That includes the headers that it looked for and did not find. Paths under the given roots count by
their relative names, and `__FILE__` is relative too, so a copy of a project reuses its objects.

Each compile of a build starts a Python for this file, so it imports the standard library alone.
"""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from opharness import cache
from opharness.cache import digest, mark_used, sealed, tracing, variables
from opharness.cache.snapshot import Files, Snapshot, stamp
from opharness.cache.tracing import Accesses

_FORMAT = "3"
_VERSIONS_KEPT = 64  # of one command's outputs
_CANNS_COMPILERS = ("bisheng", "ccec")  # these get their command lines untouched
_LACK = re.compile(r".*: warning: not simulated: .*\n")
_DIRECTIVE = re.compile(r'^#(include|line \d+) "/.*', re.MULTILINE)


class _Manifest(TypedDict):
    pinned: list[str]  # roots that are written out in an input or an output, or "" for the others
    names: list[str]
    variables: dict[str, str]
    inputs: Snapshot
    outputs: dict[str, str]  # each path, with the name of its copy
    lacks: str  # the warnings that say what the simulator's compiler left out


class ObjectCache:
    """The first of the roots is the build tree, where the commands write."""

    def __init__(self, store: Path, tracer: Path, roots: Sequence[str]) -> None:
        self._store, self._tracer, self._roots = store, tracer, list(roots)
        self._inside = f"{roots[0]}/"
        longest_first = sorted(roots, key=len, reverse=True)
        self._root = re.compile(f'({"|".join(map(re.escape, longest_first))})(?=[/=":]|$)')
        self._environment = tracing.untraced(os.environ)

    def run(self, command: Sequence[str], folder: Path) -> tuple[int, str, Accesses]:
        """Gives the command's exit status, what it printed and what it read."""
        files = Files(self._store)
        entry = self._store / self._key(command, folder, files)
        for manifest in _newest_first(entry):
            if restored := self._restore(manifest, files):
                mark_used(entry)
                mark_used(manifest)
                return 0, *restored
        with tracing.trace(self._tracer, self._environment, Path(self._inside)) as trace:
            trace.expect(command[0])
            done = subprocess.run(
                [*command, *self._prefix_maps(command, folder)],
                cwd=folder,
                env=trace.environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                close_fds=False,  # one of them says that the tree is in use
            )
            accesses = trace.accesses()
        printed = done.stdout.decode(errors="replace")
        if done.returncode == 0 and not accesses.unwatched:
            with contextlib.suppress(OSError):  # a cache that cannot be written costs only time
                self._keep(entry, command, folder, accesses, printed)
        return done.returncode, printed, accesses

    def _key(self, command: Sequence[str], folder: Path, files: Files) -> str:
        arguments = [one if one.startswith("-D") else self._relative(one) for one in command]
        source = dict(itertools.pairwise(command)).get("-c")
        content = self._state(str(folder / source), files) if source else ""
        return digest(_FORMAT, self._relative(str(folder)), content, *arguments)

    def _prefix_maps(self, command: Sequence[str], folder: Path) -> list[str]:
        program = Path(command[0])
        is_simulators = (program.parent / "../opharness-simulator").exists()
        if program.name in _CANNS_COMPILERS and not is_simulators:
            return []
        if is_simulators and self._environment.get("OPHARNESS_SIM_DEBUG") == "1":
            return []  # gdb needs whole paths to show the source
        # The last of these that matches wins, so the innermost root goes last.
        maps = [f"-ffile-prefix-map={root}/=" for root in sorted(self._roots, key=len)]
        # A line table joins the compiler's folder to each relative name.
        maps += [f"-fdebug-prefix-map={here}=." for here in (self._roots[0], folder)]
        return [option for option in maps if option.count("=") == 2]

    def _restore(self, path: Path, files: Files) -> tuple[str, Accesses] | None:
        data = sealed.read(path)
        if data is None:
            return None
        manifest: _Manifest = json.loads(data)
        pins = zip(manifest["pinned"], self._roots, strict=False)
        if any(pin not in ("", root) for pin, root in pins):
            return None
        if self._values(manifest["names"]) != manifest["variables"]:
            return None
        accesses = Accesses(variables=set(manifest["names"]))
        for name, entry in manifest["inputs"].items():
            file = self._absolute(name)
            accesses.stamps[file] = stamp(file)
            if not files.is_same(file, entry) and self._state(file, files) != entry[1]:
                return None
        outputs = {
            name: sealed.read(path.parent / one) for name, one in manifest["outputs"].items()
        }
        if None in outputs.values():
            return None
        for name, content in outputs.items():
            output = Path(self._absolute(name))
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_bytes(content or b"")
        return manifest.get("lacks", ""), accesses

    def _keep(
        self, entry: Path, command: Sequence[str], folder: Path, accesses: Accesses, printed: str
    ) -> None:
        options = dict(itertools.pairwise(command))
        # A tree is made only once, so nothing needs its depfiles.
        depfile = os.path.normpath(folder / options.get("-MF", ""))
        written = (path for path in accesses.written - {depfile} if path.startswith(self._inside))
        outputs = {path: Path(path).read_bytes() for path in written if Path(path).is_file()}
        product = os.path.normpath(folder / options.get("-o", next(iter(outputs), "")))
        # clang refuses a precompiled header that is older than its sources.
        if product not in outputs or product.endswith(".pch"):
            return
        files = Files(self._store)
        snapshot = accesses.snapshot(files)
        if any(state == tracing.CHANGED for _, state in snapshot.values()):
            return
        inputs: Snapshot = {}
        texts = [*map(os.fsdecode, outputs.values()), *(a for a in command if a.startswith("-D"))]
        for path, (file_stamp, _) in snapshot.items():
            leads_to_root = any(f"{root}/".startswith(f"{path}/") for root in self._roots)
            if not leads_to_root and os.path.normpath(path) not in accesses.written:
                inputs[self._relative(path)] = file_stamp, self._state(path, files)
                if self._root.match(path) and Path(path).is_file():
                    texts.append(self._text(path))
        manifest = _Manifest(
            pinned=[root * any(root in text for text in texts) for root in self._roots],
            names=sorted(accesses.variables),
            variables=self._values(accesses.variables),
            # The project's own files come first: they are the likeliest to differ.
            inputs=dict(sorted(inputs.items(), key=lambda item: item[0].startswith("/"))),
            outputs={},
            lacks="".join(map(self._unrooted, _LACK.findall(printed))),
        )
        cache.entry(self._store, entry.name)
        version = digest(json.dumps(manifest))
        for path, content in outputs.items():
            manifest["outputs"][self._relative(path)] = name = f"{version}.{digest(content)}.o"
            sealed.write(entry / name, content)
        sealed.write(entry / f"{version}.json", json.dumps(manifest).encode())
        for old in _newest_first(entry)[_VERSIONS_KEPT:]:
            for part in entry.glob(f"{old.stem}.*"):
                part.unlink()

    def _values(self, names: Sequence[str] | set[str]) -> dict[str, str]:
        environment = {name: self._relative(value) for name, value in self._environment.items()}
        return variables.values(names, environment)

    def _state(self, path: str, files: Files) -> str:
        state = files.state(path)
        is_generated = path.startswith(self._inside) and state.startswith("file")
        return digest(self._text(path)) if is_generated else state

    def _text(self, path: str) -> str:
        """Generated files, such as CMake's unity sources, name others by their absolute paths."""
        text = os.fsdecode(Path(path).read_bytes())
        if path.startswith(self._inside):
            return _DIRECTIVE.sub(lambda line: self._relative(line[0]), text)
        return text

    def _relative(self, text: str) -> str:
        return self._root.sub(lambda root: f"<{self._roots.index(root[1])}>", text)

    def _unrooted(self, line: str) -> str:
        return re.sub(r"^<\d>/", "", self._relative(line))

    def _absolute(self, name: str) -> str:
        if "<" not in name:
            return name
        return re.sub(r"<(\d)>", lambda index: self._roots[int(index[1])], name)


def _newest_first(entry: Path) -> list[Path]:
    try:
        return sorted(entry.glob("*.json"), key=lambda path: -path.stat().st_mtime)
    except OSError:
        return []


def main() -> None:
    """CMake's compiler launcher. Its arguments are `STORE TRACER ROOT... -- COMMAND...`."""
    split = sys.argv.index("--")
    store, tracer, *roots = sys.argv[1:split]
    objects = ObjectCache(Path(store), Path(tracer), roots)
    status, printed, accesses = objects.run(sys.argv[split + 1 :], Path.cwd())
    if log := os.environ.get(tracing.LOG_VARIABLE):
        accesses.report(Path(log))
    sys.stderr.write(printed)
    sys.exit(status)
