"""The cache survives damage, kills and company."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from opharness import cache as build_cache
from opharness.cache.snapshot import files_under
from opharness.simulator import toolkit_folder
from tests.build.folders import HEAD, opened, value, write
from tests.plugin.conftest import wait_until

BUILD = """
import pathlib, sys
from opharness.build.folders import build_folder
from opharness.machine.target import Target
print(*build_folder(pathlib.Path(sys.argv[1]), Target("cpu")).libraries, end="")
"""


@pytest.fixture
def folder(tmp_path, cache):
    cmake = HEAD + "add_library(ops SHARED ops.c)\n"
    write(tmp_path, {"ops/CMakeLists.txt": cmake, "ops/ops.c": "int value(void) { return 7; }"})
    return tmp_path / "ops"


def start(folder):
    command = [sys.executable, "-c", BUILD, folder]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def built(folder):
    library, errors = start(folder).communicate(timeout=300)
    assert library, errors
    return Path(library)


def test_a_damaged_cache_mends_itself(folder, cache, capsys):
    def halve(path):
        os.truncate(path, Path(path).stat().st_size // 2)

    assert value(folder) == 7
    damages = {
        (".so", ".o"): halve,
        (".json", "record"): lambda path: Path(path).write_bytes(b""),
        ("",): lambda path: Path(path).write_bytes(b'{"\xff'),
    }
    for endings, damage in damages.items():
        for path in files_under(cache):
            if path.endswith(endings):
                damage(path)
        assert value(folder) == 7
    assert capsys.readouterr().err.count("building") == 4
    assert value(folder) == 7
    assert capsys.readouterr().err == ""


def test_a_damaged_simulator_is_built_again(tmp_path, cache, monkeypatch):
    macros = "#define LINKED(...)\n#define DECLARED(...)"
    write(tmp_path, {"runtime/missing.h": macros, "include/a.h": "int a;"})
    write(tmp_path, dict.fromkeys(("include/other_names.txt", "bin/set_env.sh"), ""))
    monkeypatch.setattr(toolkit_folder, "_SOURCES", tmp_path)
    monkeypatch.setattr(toolkit_folder, "EMPTY", ())
    library = toolkit_folder.toolkit() / "lib64/libascendcl.so"
    size = library.stat().st_size
    os.truncate(library, 100)
    assert library.is_relative_to(toolkit_folder.toolkit())
    assert library.stat().st_size == size


def test_objects_are_as_readable_as_any_other_file(folder, cache):
    value(folder)
    modes = {path.stat().st_mode for path in cache.glob("objects/*/*")}
    assert modes == {(folder / "ops.c").stat().st_mode}


def test_another_users_cache_is_not_written_over(cache, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: cache.stat().st_uid + 1)
    assert build_cache.section("builds") == cache / f"user-{os.geteuid()}/builds"


def test_processes_that_start_together_build_once_and_old_trees_go(folder):
    outputs = [process.communicate(timeout=300) for process in [start(folder) for _ in range(3)]]
    (library,) = {library for library, _ in outputs}
    assert sum("building" in errors for _, errors in outputs) == 1
    write(folder, {"ops.c": "int value(void) { return 8; }"})
    assert built(folder) == Path(library)
    assert opened(library).value() == 8


def test_a_killed_build_is_done_again_out_of_reach_of_what_it_left_running(folder):
    os.mkfifo(folder / "pipe")
    script = "trap '' TERM\n[ ! -p $1 ] || { echo $$ > $1; exec sleep 300; }"
    step = "add_custom_target(slow ALL sh ${CMAKE_SOURCE_DIR}/slow.sh ${CMAKE_SOURCE_DIR}/pipe)"
    cmake = (folder / "CMakeLists.txt").read_text()
    write(folder, {"slow.sh": script, "CMakeLists.txt": cmake + step})
    with start(folder) as killed:
        survivor = int((folder / "pipe").read_text())
        # One that is still starting cannot reach the dead build's log, and ends by itself.
        wait_until(lambda: "(sleep) S" in Path(f"/proc/{survivor}/stat").read_text())
        killed.kill()
    try:
        its_tree = Path(f"/proc/{survivor}/cwd").readlink()
        (folder / "pipe").unlink()
        library = built(folder)
    finally:
        os.kill(survivor, signal.SIGKILL)
    assert not library.is_relative_to(its_tree)
    assert opened(library).value() == 7
