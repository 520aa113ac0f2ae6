"""Builds the simulator into a folder that is laid out as a CANN toolkit."""

import json
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from opharness import cache
from opharness.cache import sealed, tools
from opharness.cache.objects import ObjectCache
from opharness.cache.own_libraries import tracer_library
from opharness.cache.snapshot import Files, files_under
from opharness.errors import UserError
from opharness.simulator.header_names import forwarding_headers
from opharness.simulator.wheel import TorchNpu

COMPILED = {"ascendcl": "runtime", "ascendc_core": "core", "tiling_api": "tiling"}
"""Each library with its folder under cann/, the runtime first."""

EMPTY = (
    *("acl_op_compiler", "acl_tdt_channel", "ge_runner", "graph", "hccl"),  # torch_npu needs these
    *("ascendalog", "c_sec", "platform", "register", "runtime"),  # extensions link these
    *("acl_mdl", "acl_op_executor", "acl_rt", "acl_rtc", "ascend_dump", "ascendc_runtime"),
    *("error_manager", "exe_graph", "graph_base", "mmpa", "msprofiler", "nnopbase", "opapi"),
    *("profapi", "rt2_registry", "slog", "unified_dlog"),
)

_MARKER = "opharness-simulator"
_SOURCES = Path(__file__).with_name("cann")
_FLAGS = ("-std=c++17", "-O2", "-fPIC", "-pthread", "-Wall", "-Wextra")
_LINKS = {
    "lib": "lib64",
    "lib64/cmake": "../tools/tikcpp/ascendc_kernel_cmake",
    "compiler/ccec_compiler/bin": "../../bin",
    "runtime/include": "../include",
    "runtime/lib64": "../lib64",
    "compiler/lib64": "../lib64",
    "compiler/tikcpp": "../tools/tikcpp",
    f"{platform.machine()}-linux/include": "../include",
    f"{platform.machine()}-linux/lib64": "../lib64",
}
_PLACES = {
    "bin": "bin",
    "include": "include",
    "cmake": "tools/tikcpp/ascendc_kernel_cmake",
    "../compiler": "tools/sim_compiler",
}


def toolkit() -> Path:
    """The simulator's CANN folder. It is built on first use, and again if it is damaged or old."""
    torch_npu = TorchNpu.find()
    files = _read_files(torch_npu)
    key = cache.digest(
        Path(__file__).read_bytes(),
        Path(__file__).with_name("wheel.py").read_bytes(),
        torch_npu.identity(),
        platform.machine(),
        *platform.libc_ver(),
        os.environ.get("CXX", ""),
        *extra_flags(),
        *(part for name, content in files.items() for part in (name, content)),
    )
    home = cache.section("toolkits") / key
    if not _is_whole(home):
        with cache.locked(home):
            if not _is_whole(home):
                cache.discard(home)
                _build(home, files, torch_npu)
    cache.mark_used(home)
    return home


def is_toolkit(home: Path) -> bool:
    """Whether a CANN folder is the simulator's."""
    return os.access(home / _MARKER, os.F_OK)


def extra_flags() -> list[str]:
    """More compiler flags for the simulator and what is built on it, such as a sanitizer's."""
    return shlex.split(os.environ.get("OPHARNESS_SIM_CXXFLAGS", ""))


def _is_whole(home: Path) -> bool:
    contents = sealed.read(home / _MARKER)
    if contents is None:
        return False
    snapshot = {f"{home}/{name}": entry for name, entry in json.loads(contents).items()}
    is_same = Files(cache.section("objects")).first_change(snapshot) is None
    return is_same and all((home / name).exists() for name in (*_LINKS, "opp"))


def _seal(draft: Path) -> None:
    snapshot = Files(cache.section("objects")).snapshot(files_under(draft))
    contents = {path.removeprefix(f"{draft}/"): entry for path, entry in snapshot.items()}
    sealed.write(draft / _MARKER, json.dumps(contents).encode())


def _read_files(torch_npu: TorchNpu) -> dict[str, bytes]:
    """Reads the sources once, so that an edit during the build cannot part them from their key."""
    folders = {torch_npu.cann_headers: "include"}
    folders |= {_SOURCES / name: place for name, place in _PLACES.items()}
    folders |= {_SOURCES / name: f"src/{name}" for name in COMPILED.values()}
    files = {
        f"{place}/{path.relative_to(folder)}": path.read_bytes()
        for folder, place in folders.items()
        for path in sorted(folder.rglob("[!.]*"))
        if path.is_file() and path.suffix != ".pyc"
    }
    return forwarding_headers(files.pop("include/other_names.txt").decode()) | files


def _build(home: Path, files: dict[str, bytes], torch_npu: TorchNpu) -> None:
    compiler = [*tools.compiler(), *_FLAGS, *extra_flags()]
    files = {**files, "src/runtime/missing.cpp": torch_npu.stubs().encode()}
    cache.prune(home.parent)
    for leftover in home.parent.glob(f"{home.name}-*"):
        shutil.rmtree(leftover, ignore_errors=True)
    # The folder gets its name last, so a build that was killed is never taken for a toolkit.
    draft = Path(tempfile.mkdtemp(prefix=f"{home.name}-", dir=home.parent))
    try:
        _lay_out(draft, files)
        _compile(draft, compiler)
        _link(draft, compiler)
        shutil.rmtree(draft / "src")
        _seal(draft)
        draft.chmod(0o755)
        draft.rename(home)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _lay_out(draft: Path, files: dict[str, bytes]) -> None:
    for name, content in {**files, "src/empty.cpp": b""}.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(content)
    (draft / "bin/set_env.sh").rename(draft / "set_env.sh")
    for program in draft.glob("bin/*"):
        program.chmod(0o755)
    for name in ("lib64", "opp", "tools/tikcpp"):
        (draft / name).mkdir(parents=True, exist_ok=True)
    for name, target in _LINKS.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).symlink_to(target)


def _compile(draft: Path, compiler: list[str]) -> None:
    objects = ObjectCache(cache.section("objects"), tracer_library(), [str(draft)])
    sources = sorted(draft.glob("src/**/*.cpp"), key=lambda path: -path.stat().st_size)

    def compile_one(source: Path) -> tuple[int, str]:
        command = [*compiler, f"-I{draft}/include", "-o", f"{source}.o", "-c", str(source)]
        return objects.run(command, draft)[:2]

    with tools.progress("building the simulator") as update:
        pool = ThreadPoolExecutor(tools.jobs())
        try:
            for done, (status, log) in enumerate(pool.map(compile_one, sources), 1):
                if status != 0:
                    raise _failed(compiler, log.replace(f"{draft}/", ""))
                update(done, len(sources))
        finally:
            pool.shutdown(cancel_futures=True)


def _link(draft: Path, compiler: list[str]) -> None:
    for name in (*COMPILED, *EMPTY):
        inputs = [str(draft / "src/empty.cpp.o")]
        if name in COMPILED:
            inputs += sorted(map(str, draft.glob(f"src/{COMPILED[name]}/**/*.o")))
        if name != "ascendcl":  # so that a symbol is found through whichever library CANN has it in
            inputs += [f"-L{draft}/lib64", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-lascendcl"]
        output = ["-shared", f"-Wl,-soname,lib{name}.so", "-o", f"{draft}/lib64/lib{name}.so"]
        done = subprocess.run([*compiler, *output, *inputs], capture_output=True, text=True)
        if done.returncode != 0:
            raise _failed(compiler, done.stderr)


def _failed(compiler: list[str], log: str) -> UserError:
    return UserError(
        f"{compiler[0]} could not build the simulator from {_SOURCES}. "
        f"It needs C++17 (g++ 9 or newer); CXX chooses another compiler.\n\n{log[:4000]}"
    )
