"""A cache of object files, keyed by the command, the source and the headers that it read.

Files under the given roots count by their relative name and content, and `__FILE__` is relative
too, so a copy of a project reuses the original's objects. Other headers count by size and time.

CMake runs this file as its compiler launcher, so it needs the standard library alone:

    python objects.py STORE ROOT... -- COMPILER ARGUMENT...
"""

import hashlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_FORMAT = "2"
_OUTPUT_OPTIONS = ("-o", "-MF", "-MT")
_SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")


@dataclass(frozen=True)
class ObjectCache:
    store: Path
    roots: tuple[str, ...]

    def compile(self, command: Sequence[str]) -> tuple[int, str]:
        """Gives the exit status and output of `... -MD -MF DEPS -o OBJECT -c SOURCE`."""
        options = dict(itertools.pairwise(command))
        if not {"-c", "-o", "-MF"} <= options.keys() or not _is_cacheable(command):
            return _run(command)
        output, depfile = Path(options["-o"]), Path(options["-MF"])
        entry = self.store / self._key(command, options["-c"])
        for manifest in entry.glob("*.json"):
            stamps = json.loads(manifest.read_bytes())
            paths = [self._absolute(name) for name in stamps]
            if all(map(str.__eq__, map(self._stamp, paths), stamps.values())):
                os.utime(entry)
                shutil.copyfile(manifest.with_suffix(".o"), output)
                _write_depfile(depfile, options.get("-MT", str(output)), paths)
                return 0, ""
        started = time.time()
        # The last of these that matches wins, so the innermost root goes last.
        maps = [f"-ffile-prefix-map={root}/=" for root in sorted(self.roots, key=len)]
        status, log = _run([*command, *(option for option in maps if option.count("=") == 2)])
        if status == 0:
            self._keep(entry, output, _read_depfile(depfile), started)
        return status, log

    def _keep(self, entry: Path, output: Path, paths: list[str], started: float) -> None:
        stamps = {self._relative(path): self._stamp(path) for path in paths}
        # A file that was saved during the compile may not be what the compiler read.
        if not all(stamps.values()) or any(Path(path).stat().st_ctime > started for path in paths):
            return
        manifest = json.dumps(stamps).encode()
        name = hashlib.sha256(manifest).hexdigest()[:20]
        entry.mkdir(parents=True, exist_ok=True)
        write_whole(entry / f"{name}.o", output.read_bytes())
        write_whole(entry / f"{name}.json", manifest)

    def _key(self, command: Sequence[str], source: str) -> str:
        arguments = [
            argument if argument.startswith("-D") else self._relative(argument)
            for previous, argument in itertools.pairwise(["", *command])
            if previous not in _OUTPUT_OPTIONS
        ]
        compiler = self._stamp(shutil.which(command[0]) or command[0])
        search = [os.environ.get(name, "") for name in _SEARCH_VARIABLES]
        parts = [_FORMAT, compiler, self._stamp(str(Path(source).absolute())), *search, *arguments]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]

    def _stamp(self, path: str) -> str:
        try:
            if self._relative(path) != path:
                # Generated files, such as CMake's unity sources, include others by absolute path.
                text = os.fsdecode(Path(path).read_bytes())
                text = re.sub(r'#include "/.*', lambda line: self._relative(line[0]), text)
                return hashlib.sha256(os.fsencode(text)).hexdigest()
            status = Path(path).stat()
        except OSError:
            return ""
        return f"{status.st_size}:{status.st_mtime_ns}"

    def _relative(self, text: str) -> str:
        for index, root in sorted(enumerate(self.roots), key=lambda item: -len(item[1])):
            if root in text:
                text = re.sub(re.escape(root) + r'(?=[/="]|$)', f"<root {index}>", text)
        return text

    def _absolute(self, name: str) -> str:
        return re.sub(r"<root (\d+)>", lambda match: self.roots[int(match[1])], name)


def _is_cacheable(command: Sequence[str]) -> bool:
    """Whether the depfile will name every input, and the object is the only output."""
    hidden = ("@", "-Winvalid-pch", "-fmodules", "-fprofile", "--coverage", "-gsplit-dwarf")
    return "-MD" in command and not any(argument.startswith(hidden) for argument in command)


def _run(command: Sequence[str]) -> tuple[int, str]:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, done.stdout.decode(errors="replace")


def _read_depfile(depfile: Path) -> list[str]:
    rule = os.fsdecode(depfile.read_bytes()).replace("\\\n", " ").splitlines()[0]
    words = re.findall(r"(?:\\.|\S)+", rule.split(": ", 1)[1])
    names = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words)
    return [str(Path(name).absolute()) for name in names]


def _write_depfile(depfile: Path, target: str, paths: list[str]) -> None:
    words = (re.sub(r"([ #])", r"\\\1", path).replace("$", "$$") for path in paths)
    depfile.write_bytes(os.fsencode(f"{target}: {' '.join(words)}\n"))


def write_whole(path: Path, data: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(data)
    Path(file.name).replace(path)


if __name__ == "__main__":
    split = sys.argv.index("--")
    cache = ObjectCache(Path(sys.argv[1]), tuple(sys.argv[2:split]))
    exit_status, compiler_output = cache.compile(sys.argv[split + 1 :])
    sys.stderr.write(compiler_output)
    sys.exit(exit_status)
