"""Compiles one Ascend C file into one object."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import launch_headers, linking, refusals
from .inlined_errors import INLINE_EVERYTHING, at_users_lines, has_inlined_error
from .kernels import Cores, Kernel, declared_cores, inferred_cores
from .lacks import CLANG_ALLOWS, Cutter, is_cann_header, lacking_name
from .options import Options
from .outline import name_of
from .rewrite import Side, Unit, rewrite
from .source import CompileError, Place, Source
from .tools import DEBUG, GXX, TOOLKIT, attempt

_MAX_ROUNDS = 12  # of cuts. Code that needs more rests on what is lacking through and through
_SIDE_MACROS = {"host": ["-DSIM_HOST"], "vector": [], "cube": ["-D__DAV_C220_CUBE__"]}
_NO_HEADER = re.compile(r"^(.*?):(\d+):\d+: fatal error: (.*): No such file", re.MULTILINE)
_PRELUDE = (
    "-DSIM_COMPILER",
    "-include",
    f"{TOOLKIT}/include/sim/prelude.h",
)


class AscendFile:
    def __init__(self, path: str, options: Options, scratch: Path) -> None:
        self._path, self._options, self._scratch = path, options, scratch
        self._lacking_headers: dict[str, Place] = {}
        self._causes: dict[str, Place] = {}

    def compile(self, output: Path) -> None:
        headers = self._options.launch_headers
        units = {"vector": self._read("vector")}
        cores = self._choose_cores(units)
        if headers is not None:
            launch_headers.write_headers(units["vector"], headers)
        # An ascendc_library's file is for the cores alone, unless it launches its own kernels.
        has_host = headers is None or "<<<" in units["vector"].source.words
        sides = [Side("host", True)] * has_host
        for side in Side("vector", not has_host), Side("cube", False):
            if side.launches or any(map(side.runs, cores.values())):
                sides.append(side)
        units |= {side.name: self._read(side.name) for side in sides if side.name not in units}

        with ThreadPoolExecutor(1 if os.environ.get("MAX_JOBS") == "1" else 3) as pool:
            objects = list(pool.map(lambda one: self._side(units[one.name], one, cores), sides))
        linking.join(objects, output)
        if self._options.dependencies:
            rules = b"".join(path.read_bytes() for path in self._scratch.glob("*.d"))
            empties = re.escape(os.fsencode(self._scratch)) + rb"/\S+"
            Path(self._options.depfile).write_bytes(re.sub(empties, b"", rules))
        for cause, place in self._causes.items():
            print(f"{place}: warning: not simulated: {cause}", file=sys.stderr)

    def _flags(self, side: str) -> list[str]:
        if side == "host":
            return [
                "-std=gnu++17",
                "-fPIC",
                *self._options.warnings,
                *self._options.host,
                "-fno-lto",
            ]
        kernel_flags = (Path(__file__).with_name("kernel_flags.txt")).read_text().split()
        if any(re.match(r"-fsanitize=.*address", flag) for flag in GXX):
            kernel_flags.remove("-fsanitize=thread")  # the two do not go together
        debug = ["-g", "-O0"] * DEBUG
        return [*kernel_flags, *debug, *self._options.warnings, *self._options.device]

    def _read(self, side: str) -> Unit:
        """Preprocesses the file, with an empty one for each of CANN's headers that is lacking."""
        empty = self._scratch / "empty"
        command = [*GXX, *_PRELUDE, *self._flags(side), *_SIDE_MACROS[side], f"-I{TOOLKIT}/include"]
        if self._options.dependencies:
            command += [*self._options.dependencies, "-MF", f"{self._scratch}/{side}.d"]
        while True:
            done = attempt(*command, "-idirafter", empty, "-E", "-xc++", self._path)
            missing = _NO_HEADER.search(done.stderr)
            if not missing or not is_cann_header(missing[3]) or missing[3] in self._lacking_headers:
                break
            self._lacking_headers[missing[3]] = Place(missing[1], int(missing[2]))
            (empty / missing[3]).parent.mkdir(parents=True, exist_ok=True)
            (empty / missing[3]).touch()
        if done.returncode != 0:
            if missing or not self._lacking_headers:
                raise CompileError(done.stderr)
            # An #error or an #if may want the header's macros. Nothing here can then be trusted.
            self._causes.update(self._lacking_headers)
        return Unit(Source(done.stdout, f"{TOOLKIT}/"))

    def _choose_cores(self, units: dict[str, Unit]) -> dict[str, Cores]:
        chosen: dict[str, Cores] = {}
        unit = units["vector"]
        if not all(declared_cores(unit.source, one, unit.kernels) for one in unit.kernels):
            units["cube"] = self._read("cube")
        for name, unit in units.items():
            for kernel in unit.kernels:
                cores = declared_cores(unit.source, kernel, unit.kernels)
                if cores is None and name == "cube":
                    own_names = {name_of(unit.source, one) for one in unit.declarations}
                    cores = inferred_cores(unit.source, kernel, unit.kernels, own_names)
                if cores is not None:
                    chosen.setdefault(_identity(unit, kernel), cores)
        return chosen

    def _side(self, unit: Unit, side: Side, chosen: dict[str, Cores]) -> Path:
        cores = {one: chosen.get(_identity(unit, one), Cores(False, 1)) for one in unit.kernels}
        has_launchers = self._options.launch_headers is not None
        rewrite(unit, side, cores, has_launchers)
        if has_launchers and side.launches:
            launch_headers.add_launchers(unit)
        header = next(iter(self._lacking_headers), None)
        cutter = Cutter(unit, side, cores, TOOLKIT, header, has_launchers)
        if side.name != "host" and header in self._causes:
            cutter.causes.update(self._lacking_headers)
            cutter.cut_everything()

        compiled, dump = self._scratch / f"{side.name}.o", self._scratch / f"{side.name}.dump"
        output = ["-c", "-o", str(compiled)]
        if side.name != "host":
            output += ["-ffunction-sections", "-fdata-sections", f"{refusals.DUMP_OPTION}={dump}"]
        errors = self._errors(side, unit.source.edited(), output)
        if errors and (header or any(lacking_name(one, TOOLKIT) for one in errors.splitlines())):
            self._cut_what_is_lacking(unit, side, cutter)
            errors = self._errors(side, unit.source.edited(), output)
        if has_inlined_error(errors):
            errors = self._errors(side, unit.source.edited(), [*output, *INLINE_EVERYTHING])
        if errors:
            errors = at_users_lines(errors, f"{TOOLKIT}/")
            raise CompileError(re.sub(r"::sim_core::sim_run\(.*?\)", "", errors))
        self._causes = cutter.causes | self._causes
        if side.name == "host":
            return compiled
        text = dump.read_text("utf-8", "surrogateescape") if dump.exists() else ""
        if refused := refusals.refusals(unit, text, lambda: self._conversion_warnings(side)):
            raise CompileError("".join(refused))
        return linking.keep_kernels(unit, compiled)

    def _cut_what_is_lacking(self, unit: Unit, side: Side, cutter: Cutter) -> None:
        options = [
            "-fsyntax-only",
            "-w",
            "-fno-diagnostics-show-caret",
            "-ftemplate-backtrace-limit=0",
        ]
        for _ in range(_MAX_ROUNDS):
            errors = self._errors(side, unit.source.numbered(), options)
            if not cutter.cut(errors):
                break
        # The errors that are left may come of the cuts, and matter only if some kernel can run.
        if errors and side.name != "host" and cutter.has_cut_every_kernel():
            cutter.cut_everything()

    def _conversion_warnings(self, side: Side) -> str:
        flags = [flag for flag in self._flags(side.name) if flag not in self._options.warnings]
        path = self._scratch / f"{side.name}.ii"
        return attempt(*GXX, *flags, "-fsyntax-only", "-fpermissive", "-Wconversion", path).stderr

    def _errors(self, side: Side, text: str, options: list[str]) -> str:
        path = self._scratch / f"{side.name}.ii"
        path.write_text(text, "utf-8", "surrogateescape")
        command = [*GXX, *self._flags(side.name), *options, str(path)]
        done = attempt(*command)
        if {CLANG_ALLOWS in line for line in done.stderr.split("\n") if "error:" in line} == {True}:
            done = attempt(*command, "-fpermissive")
        if done.returncode == 0:
            return ""
        return done.stderr or f"g++ ended with status {done.returncode}\n"


def _identity(unit: Unit, kernel: Kernel) -> str:
    """The same on every side, though each may see other kernels."""
    places = unit.source.places
    place, name = places[kernel.parameter_list], kernel.name
    alike = [o for o in unit.kernels if (places[o.parameter_list], o.name) == (place, name)]
    return f"{place}:{name}:{alike.index(kernel)}"
