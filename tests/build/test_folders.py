"""Building CMake folders. The projects leave ATen out, so that they compile in a moment."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opharness import simulator
from opharness.errors import UserError
from opharness.machine.target import Target
from tests.build.folders import CPU, opened, write
from tests.build.loading import resolve_loads

OPHARNESS = Path(sys.executable).with_name("opharness")
CMAKE = """
cmake_minimum_required(VERSION 3.18)
set(CMAKE_CXX_COMPILER_FORCED ON)
project(ops LANGUAGES CXX)
add_custom_target(once ALL COMMAND mkdir made)
file(GLOB sources csrc/*.cpp)
add_library(ops SHARED ${sources})
target_include_directories(ops PRIVATE ../common)
"""
SOURCE = """
#include "opharness/block_dim.h"
#include "value.h"
extern "C" int value() { return opharness::block_dim(VALUE + 0); }
extern "C" const char* file() { return __FILE__; }
"""


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    """One compiler for all the tests, so that they share objects."""
    folder = tmp_path_factory.mktemp("compiler")
    (folder / "c++").write_text(f'#!/bin/sh\necho "$@" >> {folder}/calls\nexec g++ "$@"\n')
    (folder / "c++").chmod(0o755)
    return folder


@pytest.fixture
def project(tmp_path):
    files = {"my ops/CMakeLists.txt": CMAKE, "my ops/csrc/op.cpp": SOURCE}
    write(tmp_path, {**files, "common/value.h": "#define VALUE 1"})
    return tmp_path / "my ops"


@pytest.fixture
def own_cache(compiler, cache, monkeypatch):
    monkeypatch.setenv("CXX", str(compiler / "c++"))


def built(project):
    (library,) = resolve_loads([project.name], project.parent, CPU)
    return opened(library)


def test_every_kind_of_edit_is_built_and_the_folder_stays_clean(project, own_cache, capsys):
    source = project / "csrc/op.cpp"
    assert built(project).value() == 1
    assert sorted(path.name for path in project.rglob("*")) == ["CMakeLists.txt", "csrc", "op.cpp"]
    capsys.readouterr()
    built(project)
    assert capsys.readouterr().err == ""

    write(project.parent, {"common/value.h": "#define VALUE 20"})
    assert built(project).value() == 20
    source.rename(project / "backup")
    source.write_text(SOURCE.replace("+ 0", "+ 5"))
    assert built(project).value() == 25
    (project / "backup").rename(source)  # older than the build
    assert built(project).value() == 20
    write(project, {"csrc/new.cpp": 'extern "C" int added() { return 9; }'})
    assert built(project).added() == 9
    (project / "csrc/new.cpp").unlink()
    assert not hasattr(built(project), "added")


def test_a_copy_reuses_the_originals_objects(project, own_cache, compiler):
    built(project)
    before = (compiler / "calls").read_text().count("op.cpp ")
    library = built(shutil.copytree(project, project.with_name("copy")))
    assert (compiler / "calls").read_text().count("op.cpp ") == before > 0
    library.file.restype = ctypes.c_char_p
    assert library.file() == b"csrc/op.cpp"


def test_a_failed_build_shows_the_compilers_error_each_time(project, own_cache):
    write(project, {"csrc/op.cpp": "int f() { return missing; }"})
    for _ in range(2):
        with pytest.raises(
            UserError, match=r"(?s)failed to build.*op.cpp:1.*missing.*build.log"
        ) as e:
            built(project)
    assert "launcher" not in str(e.value)
    write(project, {"csrc/op.cpp": SOURCE})
    assert built(project).value() == 1


def test_a_cmake_error_is_shown(project, own_cache):
    write(project, {"CMakeLists.txt": 'project(x NONE)\nmessage(FATAL_ERROR "no such thing")'})
    with pytest.raises(UserError, match=r"(?s)CMakeLists.txt:2.*no such thing"):
        built(project)


def test_a_package_is_loaded_if_it_registers_something_or_is_named(project, own_cache):
    loader = "torch.ops.load_library(Path(__file__).parent / 'lib/libops.so')\n"
    write(project, {"ext/__init__.py": loader, "references/__init__.py": "import torch.library"})
    site, library = resolve_loads(["my ops"], project.parent, CPU)
    assert [one.name for one in Path(site).iterdir() if one.is_dir()] == ["ext"]
    assert resolve_loads(["my ops", "ext"], project.parent, CPU)[2].endswith("ext/__init__.py")

    write(project, {"ext/meta.py": "@torch.library.register_fake('ns::op')"})
    *_, init = resolve_loads(["my ops"], project.parent, CPU)
    assert (Path(init).parent / "lib/libops.so").samefile(library)
    assert Path(init).with_name("meta.py").exists()


def test_the_command_builds_for_the_simulator_without_importing_torch(project):
    checks = """
    foreach(path ${TORCH_PATH}/lib ${TORCH_NPU_PATH}/lib ${ASCEND_CANN_PACKAGE_PATH}/include/acl)
      file(APPEND ${CMAKE_BINARY_DIR}/lib/seen "${path}\\n")
    endforeach()
    file(APPEND ${CMAKE_BINARY_DIR}/lib/seen "${SOC_VERSION} ${GLIBCXX_USE_CXX11_ABI}")
    """
    checks += 'file(WRITE ${CMAKE_BINARY_DIR}/lib/own "${FAST} ${TILE}")'
    settings = "[tool.opharness]\ncmake = { FAST = false, TILE = 8 }"
    write(project, {"CMakeLists.txt": CMAKE + checks, "pyproject.toml": settings})
    command = [sys.executable, "-X", "importtime", OPHARNESS, "build", project]
    environment = os.environ | simulator.SimSettings("Ascend910B3").variables()
    done = subprocess.run(
        [*command, "--device", "sim"],
        cwd=project,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.stdout.endswith("/libops.so\n"), done.stderr
    assert Path(done.stdout).with_name("own").read_text() == "OFF 8"
    assert " torch\n" not in done.stderr
    *paths, settings = Path(done.stdout).with_name("seen").read_text().splitlines()
    assert [Path(path).is_dir() for path in paths] == [True] * 3
    assert settings in ("Ascend910B3 1", "Ascend910B3 0")


def test_modules_and_files_pass_through(tmp_path):
    write(tmp_path, {"ops.py": "", "lib/ops.so": "", "pkg/__init__.py": "", "a/b/__init__.py": ""})
    entries = ["pkg", "some.module", "ops.py", "lib/ops.so", "./ops.py", "a/b"]
    files = (str(tmp_path / name) for name in ("ops.py", "lib/ops.so", "a/b/__init__.py"))
    assert resolve_loads(entries, tmp_path, CPU) == ("pkg", "some.module", *files)


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("gone.py", "does not exist"),
        ("a/gone", "does not exist"),
        ("a/b", "neither"),
        ("a/b/c", "not a"),
    ],
)
def test_a_bad_entry_is_explained(tmp_path, entry, problem):
    write(tmp_path, {"a/b/c": ""})
    with pytest.raises(UserError, match=f"{entry}.*{problem}"):
        resolve_loads([entry], tmp_path, CPU)


@pytest.mark.parametrize(
    ("code", "right", "wrong"),
    [
        ("namespace sim { int launch(); }\nint f() { return sim::launch(); }", "sim", "npu"),
        ('__attribute__((section(".ascend.kernel.ascend910b4.x"))) int code = 1;', "npu", "sim"),
    ],
)
def test_a_library_for_the_other_device_is_refused(tmp_path, code, right, wrong):
    write(tmp_path, {"k.cpp": code, "installed/__init__.py": ""})
    compile_it = ["g++", "-shared", "-fPIC", "-s", "k.cpp", "-o", "installed/libk.so"]
    subprocess.run(compile_it, cwd=tmp_path, check=True)
    for entry in ("installed/libk.so", "installed"):
        assert resolve_loads([entry], tmp_path, Target(right))
        with pytest.raises(UserError, match=r"libk\.so was built for the .*Rebuild"):
            resolve_loads([entry], tmp_path, Target(wrong))
