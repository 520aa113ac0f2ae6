"""Joins the objects of a file's sides into one, in which a core's code is private."""

import re
from pathlib import Path

from .rewrite import HOST_ONLY, Unit
from .source import CompileError
from .tools import run

# A core's object keeps what its kernels reach. The host's static initializers must not run twice.
_KEEP_KERNELS = """SECTIONS {
  .sim_code 0 : { sim_root = .; KEEP(*(.data*8sim_code .data*8sim_code_* .data*8sim_code.*)) }
  .sim_launchers 0 : { KEEP(*(.text.aclrtlaunch_*)) }
  .eh_frame 0 : { KEEP(*(.eh_frame)) }
}
"""
_NAME_TABLE = """SECTIONS {
  .sim_code 0 : { sim_code_begin = .; *(.sim_code) sim_code_end = .; }
}
"""
_INITIALIZERS = re.compile(
    r"\[[^\]]*(?:_GLOBAL__sub_I|__static_initialization)[^\]]*\]:(.*?)\n\n", re.S
)


def keep_kernels(unit: Unit, compiled: Path) -> Path:
    script, kept = compiled.with_suffix(".ld"), compiled.with_suffix(".kept.o")
    script.write_text(_KEEP_KERNELS)
    private = ["--gc-sections", "--force-group-allocation", "-u", "sim_root"]
    run("objcopy", "-R.init_array*", "-R.fini_array*", "-R.rela.init_array*", compiled)
    run("ld", "-r", *private, "-T", script, compiled, "-o", kept)
    _refuse_host_calls(unit, run("readelf", "-rW", kept))
    _refuse_initialized_variables(unit, run("nm", "-P", kept), compiled)
    run("objcopy", "--wildcard", "--keep-global-symbol=aclrtlaunch_*", f"-N*{HOST_ONLY}*", kept)
    return kept


def join(objects: list[Path], output: Path) -> None:
    script = objects[0].with_name("join.ld")
    script.write_text(_NAME_TABLE)
    run("ld", "-r", "-T", script, *objects, "-o", output)
    run("objcopy", "-Lsim_code_begin", "-Lsim_code_end", output)


def _refuse_host_calls(unit: Unit, relocations: str) -> None:
    problem = "a kernel calls this host function. Mark it __aicore__ or constexpr"
    starts = sorted({int(start) for start in re.findall(rf"{HOST_ONLY}(\d+)", relocations)})
    if starts:
        raise CompileError("".join(str(unit.source.places[at].error(problem)) for at in starts))


def _refuse_initialized_variables(unit: Unit, symbols: str, compiled: Path) -> None:
    zeroed = re.findall(r"^(\S+) [bB] ", symbols, re.MULTILINE)
    if not zeroed:
        return
    written = "".join(_INITIALIZERS.findall(run("objdump", "-r", compiled) + "\n"))
    for symbol in (one for one in zeroed if re.search(rf"\b{re.escape(one)}\b", written)):
        name = run("c++filt", symbol).strip().rpartition("::")[2]
        words = unit.source.words
        raise unit.source.places[words.index(name) if name in words else 0].error(
            f"a kernel uses `{name}`, whose value is computed on the host when the program starts. "
            "Make it constexpr, or pass it to the kernel"
        )
