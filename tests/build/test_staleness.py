"""A folder is built again if, and only if, something that its build read has changed."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from opharness.build.folders import build_folder
from opharness.cache import variables
from opharness.machine.target import Target
from tests.build.folders import CPU, HEAD, opened, value, write
from tests.machine.fake_installs import forget_ascend, install_cann

pytestmark = pytest.mark.usefixtures("cache")

CMAKE = (
    HEAD
    + """
option(FAST "" OFF)
file(READ ../read.txt read)
include(../included.cmake)
configure_file(../configured.h.in configured.h)
execute_process(COMMAND cat ../executed.txt OUTPUT_VARIABLE executed)
execute_process(COMMAND ${Python_EXECUTABLE} ../generate.py OUTPUT_VARIABLE python)
execute_process(COMMAND sh -c "cat ../parts/*.txt" OUTPUT_VARIABLE wildcard)
file(GLOB globbed ../globbed/*)
list(LENGTH globbed globbed)
file(CREATE_LINK ${CMAKE_SOURCE_DIR}/../behind_link ${CMAKE_BINARY_DIR}/linked SYMBOLIC)
add_custom_command(OUTPUT generated.h COMMAND ${CMAKE_SOURCE_DIR}/../generate.sh > generated.h)
add_library(ops SHARED ops.c generated.h)
target_include_directories(ops PRIVATE ${CMAKE_BINARY_DIR} ../early ../late ../current)
target_compile_options(ops PRIVATE -Wa,-I${CMAKE_SOURCE_DIR})
target_compile_definitions(ops PRIVATE OPTION=$<BOOL:${FAST}> READ=${read} INCLUDED=${included}
  EXECUTED=${executed} PYTHON=${python} WILDCARD=0${wildcard} GLOBBED=${globbed} ENV=0$ENV{TILE})
target_link_libraries(ops ${CMAKE_SOURCE_DIR}/../libprebuilt.a)
"""
)
SOURCE = r"""
#include "configured.h"
#include "generated.h"
#include "linked/behind.h"
#include "same_size.h"
#include "shadowed.h"
#include "versioned.h"
#if __has_include("optional.h")
#define OPTIONAL 1
#else
#define OPTIONAL 0
#endif
#ifndef COMPILER
#define COMPILER 0
#endif
__asm__(".data\n.hidden blob\nblob: .incbin \"blob.bin\"\n.text");
extern char blob;
int prebuilt(void);
"""
PARTS = (
    *("OPTION", "READ", "INCLUDED", "CONFIGURED", "EXECUTED", "PYTHON", "WILDCARD", "GLOBBED"),
    *("ENV", "SHELL", "BEHIND", "SAME_SIZE", "SHADOWED", "VERSIONED", "OPTIONAL", "COMPILER"),
    *("blob - '0'", "prebuilt()"),
)
FILES = {
    "ops/CMakeLists.txt": CMAKE,
    "ops/ops.c": SOURCE + f"int part(int i) {{ return (int[]){{{', '.join(PARTS)}}}[i]; }}",
    "ops/blob.bin": "0",
    "ops/same_size.h": "#define SAME_SIZE 0",
    "read.txt": "0",
    "included.cmake": "set(included 0)",
    "configured.h.in": "#define CONFIGURED 0",
    "executed.txt": "0",
    "generate.py": "import os\nprint(os.environ.get('rows', 0), end='')",
    "generate.sh": '#!/bin/sh\necho "#define SHELL ${COLS:-0}"',
    "parts/a.txt": "0",
    "behind_link/behind.h": "#define BEHIND 0",
    "late/shadowed.h": "#define SHADOWED 0",
    "v0/versioned.h": "#define VERSIONED 0",
    "v1/versioned.h": "#define VERSIONED 1",
    "bin/cc": '#!/bin/sh\nexec gcc "$@"',
}


def archive(root, number):
    write(root, {"prebuilt.c": f"int prebuilt(void) {{ return {number}; }}"})
    script = "gcc -fPIC -c prebuilt.c && ar rc libprebuilt.a prebuilt.o"
    subprocess.run(script, shell=True, cwd=root, check=True)


def edit(path, old="0", new="1"):
    """Keeps the file's size and time."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def relink(link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)


@pytest.fixture
def root(tmp_path, monkeypatch):
    write(tmp_path, FILES)
    archive(tmp_path, 0)
    relink(tmp_path / "current", "v0")
    monkeypatch.setenv("CC", str(tmp_path / "bin/cc"))
    return tmp_path


@pytest.fixture
def card(tmp_path, monkeypatch):
    forget_ascend(monkeypatch, tmp_path / "bin")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(install_cann(tmp_path)))
    monkeypatch.setenv("SOC_VERSION", "Ascend910B4")


def test_each_thing_that_the_build_reads_is_seen(root, monkeypatch):
    edits = {
        "OPTION": lambda: edit(root / "ops/CMakeLists.txt", '"" OFF', '""  ON'),
        "READ": lambda: edit(root / "read.txt"),
        "INCLUDED": lambda: edit(root / "included.cmake"),
        "CONFIGURED": lambda: edit(root / "configured.h.in"),
        "EXECUTED": lambda: edit(root / "executed.txt"),
        "PYTHON": lambda: monkeypatch.setenv("rows", "1"),
        "WILDCARD": lambda: write(root, {"parts/b.txt": "1"}),
        "GLOBBED": lambda: write(root, {"globbed/new": ""}),
        "ENV": lambda: monkeypatch.setenv("TILE", "1"),
        "SHELL": lambda: monkeypatch.setenv("COLS", "1"),
        "BEHIND": lambda: edit(root / "behind_link/behind.h"),
        "SAME_SIZE": lambda: edit(root / "ops/same_size.h"),
        "SHADOWED": lambda: write(root, {"early/shadowed.h": "#define SHADOWED 1"}),
        "VERSIONED": lambda: relink(root / "current", "v1"),
        "OPTIONAL": lambda: write(root, {"late/optional.h": ""}),
        "COMPILER": lambda: edit(root / "bin/cc", "gcc", "gcc -DCOMPILER=1"),
        "blob - '0'": lambda: edit(root / "ops/blob.bin"),
        "prebuilt()": lambda: archive(root, 1),
    }

    def parts_set():
        library = opened(build_folder(root / "ops", CPU).libraries[0])
        return [name for index, name in enumerate(PARTS) if library.part(index)]

    assert parts_set() == []
    for count, name in enumerate(PARTS, 1):
        edits[name]()
        assert parts_set() == [*PARTS[:count]]


@pytest.mark.parametrize("kind", ["cpu", "npu"])
def test_what_it_does_not_read_causes_no_build(root, card, monkeypatch, capsys, kind):
    first = build_folder(root / "ops", Target(kind))
    assert "building ops" in capsys.readouterr().err
    for name in ("PYTEST_XDIST_WORKER", "GITHUB_RUN_ID", "UNHEARD_OF", "MAKEFLAGS", "TMPDIR", "_"):
        monkeypatch.setenv(name, "other")
    write(root, {"late/unused.h": "", "read.txt": "0", "ops/README.md": ""})
    monkeypatch.chdir(root / "late")
    assert build_folder(root / "ops", Target(kind)) == first
    assert capsys.readouterr().err == ""

    edit(root / "read.txt")
    assert opened(build_folder(root / "ops", Target(kind)).libraries[0]).part(PARTS.index("READ"))
    assert "read.txt changed" in capsys.readouterr().err
    assert not opened(first.libraries[0]).part(PARTS.index("READ"))  # it is still in use


def test_on_a_card_a_file_generated_into_the_folder_is_generated_again(tmp_path, card, monkeypatch):
    cmake = """
    add_custom_command(OUTPUT ${CMAKE_SOURCE_DIR}/ops.c COMMAND ${CMAKE_SOURCE_DIR}/generate.sh
      WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
    add_library(ops SHARED ${CMAKE_SOURCE_DIR}/ops.c)
    """
    script = '#!/bin/sh\necho "int value(void) { return $TILE; }" > ops.c'
    write(tmp_path / "my ops", {"CMakeLists.txt": HEAD + cmake, "generate.sh": script})
    for tile in (1, 2):
        monkeypatch.setenv("TILE", str(tile))
        assert value(tmp_path / "my ops", Target("npu")) == tile


def generated_by(command, root):
    cmake = f"""execute_process(COMMAND {command} OUTPUT_VARIABLE out)
        add_library(ops SHARED ops.c)\ntarget_compile_definitions(ops PRIVATE VALUE=${{out}})"""
    write(root, {"CMakeLists.txt": HEAD + cmake, "ops.c": "int value(void) { return VALUE; }"})
    return root


def test_a_program_that_cannot_be_watched_is_run_every_time(tmp_path, capsys):
    folder = generated_by("env -i /bin/cat number", tmp_path)
    for number in (1, 2):
        write(folder, {"number": str(number)})
        assert value(folder) == number
    assert "what cat reads cannot be seen" in capsys.readouterr().err


def test_a_file_that_is_saved_during_the_build_is_built_next_time(tmp_path):
    folder = generated_by("sh generate.sh", tmp_path)
    write(folder, {"number": "1", "generate.sh": "cat number; [ ! -p pipe ] || cat pipe"})
    os.mkfifo(folder / "pipe")
    with subprocess.Popen("exec > pipe; printf 2 > number; rm pipe", shell=True, cwd=folder):
        assert value(folder) == 1
    assert value(folder) == 2


def test_a_copy_that_names_the_original_reads_the_original(tmp_path):
    original, cmake = tmp_path / "original", HEAD + "add_library(ops SHARED ops.c)"
    source = f'#include "{original}/value.h"\nint value(void) {{ return VALUE; }}'
    write(original, {"CMakeLists.txt": cmake, "ops.c": source, "value.h": "#define VALUE 0"})
    assert value(original) == 0
    copy = shutil.copytree(original, tmp_path / "copy")
    edit(original / "value.h")
    assert value(copy) == 1


def test_a_packages_data_is_copied_again_when_it_changes(tmp_path):
    folder = generated_by("printf 0", tmp_path / "folder")
    write(tmp_path, {"folder/ops/__init__.py": "", "tables/tiling.json": "0"})
    (folder / "ops/tables").symlink_to(tmp_path / "tables")

    def staged():
        return build_folder(folder, CPU).packages[0].init.parent / "tables/tiling.json"

    staged().write_text("damaged")
    assert staged().read_text() == "0"
    edit(tmp_path / "tables/tiling.json")
    assert staged().read_text() == "1"


@pytest.mark.parametrize(
    ("program", "script", "read"),
    [
        ("dash", "echo $OP_TILE", ["OP_TILE"]),
        ("dash", "echo $CI_JOB_ID", ["CI_JOB_ID"]),
        ("dash", 'eval "echo \\$OP_$1"', ["OP_TILE", "OTHER"]),
        ("bash", "echo ${!name}", ["OP_TILE", "OTHER"]),
        ("make", "all: ; echo $(OP_$(WHICH))", ["OP_TILE", "OTHER"]),
        ("python3.11", "os.getenv('OP_TILE', 1)", ["OP_TILE"]),
        ("python3.11", "os.environ['OP_' + name]", ["OP_TILE", "OTHER"]),
        ("python3.11", "[n for n in os.environ if n.startswith('OP')]", ["OP_TILE", "OTHER"]),
        ("perl", "print $ENV{CI_JOB_ID}", ["OP_TILE", "OTHER", "CI_JOB_ID"]),
        ("cc1plus", "int OP_TILE;", []),
    ],
)
def test_the_variables_that_a_script_may_read(tmp_path, program, script, read):
    (tmp_path / "script").write_text(script)
    names = variables.named_by(program, ["script"], [str(tmp_path / "script")])
    environment = dict.fromkeys(["OP_TILE", "OTHER", "CI_JOB_ID", "PYTEST_XDIST_WORKER"], "1")
    assert [*variables.values(names, environment)] == read


def small_folder(root, cmake, files):
    c = {"ops.c": "int value(void) { return 7; }"}
    write(root, c | files | {"CMakeLists.txt": HEAD + cmake})
    return root


def test_a_build_that_sets_a_sources_mode_is_not_made_again(tmp_path, cache, capsys):
    cmake = "execute_process(COMMAND chmod +x gen.sh)\nexecute_process(COMMAND ./gen.sh)\n"
    cmake += "file(CHMOD gen.sh PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)\n"
    folder = small_folder(
        tmp_path / "ops", f"{cmake}add_library(ops SHARED ops.c)", {"gen.sh": "#!/bin/sh"}
    )
    assert value(folder) == value(folder) == 7
    assert capsys.readouterr().err.count("building") == 1


def test_a_source_added_during_a_build_that_writes_beside_it_is_built_next(tmp_path, cache):
    cmake = "file(GLOB all *.c)\nfile(WRITE version.h 1)\nadd_library(ops SHARED ${all})\n"
    cmake += "execute_process(COMMAND sh pause.sh)"
    pause = "if [ -p ../gate ]; then cat ../gate; fi"
    folder = small_folder(tmp_path / "ops", cmake, {"pause.sh": pause})
    os.mkfifo(tmp_path / "gate")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(value, folder)
        with (tmp_path / "gate").open("w"):
            write(folder, {"added.c": "int added(void) { return 8; }"})
        first.result()
    (tmp_path / "gate").unlink()
    assert opened(build_folder(folder, CPU).libraries[-1]).added() == 8


def test_a_sub_build_in_the_folder_keeps_no_old_option(tmp_path, cache):
    cmake = "execute_process(COMMAND ${CMAKE_COMMAND} -S dep -B build -G Ninja"
    cmake += " -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM})\nadd_library(ops SHARED build/ops.c)"
    dep = 'project(dep NONE)\nset(N %d CACHE STRING "")\n'
    dep += 'file(WRITE ${CMAKE_BINARY_DIR}/ops.c "int value(void) { return ${N}; }")'
    for number in (1, 2):
        folder = small_folder(tmp_path / "ops", cmake, {"dep/CMakeLists.txt": dep % number})
        assert value(folder) == number
