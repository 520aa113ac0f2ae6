"""Sorts bisheng's command line into what each of g++'s runs needs."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .source import CompileError

_WITH_VALUE = {
    *("-o", "-x", "-D", "-U", "-I", "-L", "-l", "-include", "-isystem", "-iquote", "-idirafter"),
    *("-MF", "-MT", "-MQ", "-Xlinker", "-mllvm", "-Xclang", "--launch-headers"),
    *("-z", "-u", "--npu-arch", "--npu-soc"),
}
_FOR_EVERY_SIDE = re.compile(r"-[DUI]|-i[a-z]+|-f\w+-prefix-map=|-std=\w+\+\+(1[7z]|2)|-pthread")
_FOR_THE_LINKER = re.compile(r"-[lL]|-Wl,|-Xlinker|-[zu]$|--?shared$|-static|-rdynamic|-s$|-pie$")
_FOR_THE_CARD = re.compile(
    r"--?cce-|--?asc-|--npu-|--run-mode|--gcc-toolchain|--sanitizer|-mllvm|-Xclang|-std=|-stdlib="
    r"|-f(no-)?color-diagnostics|-ferror-limit"
)
_NOT_SIMULATED = {
    "--enable-simt": "SIMT is not simulated",
    "-dc": "-dc is not simulated: put the device functions that files share in a header",
    **{flag: f"{flag} is not simulated" for flag in ("-S", "-E", "-M", "-MM")},
    "--aicore-only": "a device binary with no host code is not simulated",
}
_OTHER_CHIP = re.compile(
    r"--npu-arch=(?!dav-2201$)|--cce-aicore-arch=(?!dav-c220)|--npu-soc=(?!Ascend910(B|_93))"
)
_LINKED = re.compile(r"\.(o|a|so)(\.\d+)*$")
_SOURCES = (".asc", ".cce", ".cpp", ".cc", ".cxx", ".c")


@dataclass
class Options:
    inputs: dict[str, bool] = field(default_factory=dict)  # each source, and whether it is Ascend C
    output: str | None = None
    product: str = "program"  # or "object", "archive" or "nothing"
    host: list[str] = field(default_factory=list)
    device: list[str] = field(default_factory=list)
    dependencies: list[str] = field(default_factory=list)
    depfile: str = ""
    link: list[str] = field(default_factory=list)  # in order, with the sources among them
    launch_headers: Path | None = None  # where ascendc_library wants aclrtlaunch_NAME.h
    warnings: list[str] = field(default_factory=lambda: ["-w"])


def parse(arguments: list[str]) -> Options:
    options = Options()
    language, sides = "none", [options.host, options.device]
    # g++ warns of other things than the card's compiler, so a project's -Werror would misfire.
    if keeps_warnings := "--g++-warnings" in arguments:
        options.warnings = []
    rest = _with_response_files(arguments)
    for argument in rest:
        whole = [argument, next(rest, "")] if argument in _WITH_VALUE else [argument]
        if argument in _NOT_SIMULATED:
            raise CompileError(f"bisheng: error: {_NOT_SIMULATED[argument]}\n")
        if _OTHER_CHIP.match("=".join(whole)):
            problem = "only Atlas A2 and A3 are simulated. Build with --npu-arch=dav-2201"
            raise CompileError(f"bisheng: error: {argument}: {problem}\n")
        if argument.startswith("-o"):
            options.output = "".join(whole)[2:]
        elif argument.startswith("-x"):
            language = "".join(whole)[2:]
        elif argument == "--asc-aicore-lang":
            language = "asc"
        elif argument == "-fsyntax-only":
            options.product = "nothing"
        elif argument == "-c":
            options.product = "object"
        elif argument in ("-lib", "--cce-build-static-lib"):
            options.product = "archive"
        elif argument == "--launch-headers":
            options.launch_headers = Path(whole[1])
        elif argument in ("-Xhost-start", "-Xaicore-start", "-Xhost-end", "-Xaicore-end"):
            only = options.host if "host" in argument else options.device
            sides = [only] if argument.endswith("start") else [options.host, options.device]
        elif re.match(r"--?cce-auto-sync(=|$)", argument):
            switch = "-D" if argument.endswith(("=off", "=false")) else "-U"
            options.host.append(f"{switch}SIM_NO_AUTO_SYNC")
            options.device.append(f"{switch}SIM_NO_AUTO_SYNC")
        elif argument.startswith("-MF"):
            options.depfile = "".join(whole)[3:]
        elif argument.startswith("-M"):
            options.dependencies += whole
        elif _FOR_THE_LINKER.match(argument):
            options.link += whole
        elif _FOR_EVERY_SIDE.match(argument):
            for side in sides:
                side += whole
        elif argument.startswith(("-W", "--g++-warnings")):
            options.warnings += [argument] * (keeps_warnings and argument.startswith("-W"))
        elif not argument.startswith("-"):
            suffix = Path(argument).suffix
            if suffix in _SOURCES or (language != "none" and not _LINKED.search(argument)):
                is_named = suffix in (".asc", ".cce") and language == "none"
                options.inputs[argument] = is_named or language in ("asc", "cce")
            options.link.append(argument)
        elif not _FOR_THE_CARD.match(argument) and sides[0] is options.host:
            options.host += whole
    if options.product == "object" and not options.inputs:
        raise CompileError("bisheng: error: no source was given. Name an .asc file\n")
    if options.dependencies and options.inputs:
        target = Path(options.output or Path(next(iter(options.inputs))).with_suffix(".o").name)
        options.depfile = options.depfile or str(target.with_suffix(".d"))
        if not any(one.startswith(("-MT", "-MQ")) for one in options.dependencies):
            options.dependencies += ["-MQ", str(target)]
    return options


def _with_response_files(arguments: list[str]) -> Iterator[str]:
    for argument in filter(None, arguments):
        if argument.startswith("@"):
            yield from shlex.split(os.fsdecode(Path(argument[1:]).read_bytes()))
        else:
            yield argument
