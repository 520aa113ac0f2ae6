"""Shared libraries that need each other load, with RPATH or without."""

import subprocess
import sys

import pytest

from opharness.build.folders import build_folder
from tests.build.folders import CPU, HEAD, write

pytestmark = pytest.mark.usefixtures("cache")

LOAD = """
import ctypes, sys
print(*{library.value() for library in map(ctypes.CDLL, sys.argv[1:]) if hasattr(library, "value")})
"""


def loaded_value(folder):
    command = [sys.executable, "-c", LOAD, *build_folder(folder, CPU).loads()]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def prebuild(folder, name, code):
    write(folder, {f"{name}.c": code})
    options = ["-shared", "-fPIC", f"-Wl,-soname,lib{name}.so", "-o", f"lib{name}.so"]
    subprocess.run(["gcc", *options, f"{name}.c"], cwd=folder, check=True)


def test_with_no_rpath_dependencies_load_first_and_installed_copies_never(tmp_path, monkeypatch):
    cmake = """
    set(CMAKE_SKIP_RPATH TRUE)
    foreach(name a_ops kernel tiling)
      add_library(${name} SHARED ${name}.c)
    endforeach()
    set_target_properties(kernel PROPERTIES VERSION 1.2 SOVERSION 1)
    target_link_libraries(a_ops PRIVATE kernel)
    target_link_libraries(kernel PRIVATE tiling ${CMAKE_SOURCE_DIR}/vendor/libvendor.so)
    """
    files = {
        "CMakeLists.txt": HEAD + cmake,
        "a_ops.c": "int kernel(void); int value(void) { return 100 + kernel(); }",
        "kernel.c": "int tiling(), vendor(); int kernel() { return tiling() + vendor(); }",
        "tiling.c": "int tiling(void) { return 20; }",
    }
    write(tmp_path, files)
    prebuild(tmp_path / "vendor", "vendor", "int vendor(void) { return 3; }")
    prebuild(tmp_path / "installed", "tiling", "int tiling(void) { return 0; }")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "installed"))
    assert loaded_value(tmp_path) == "123"


def test_with_rpath_a_dependency_may_use_its_dependents_symbols(tmp_path):
    cmake = "add_library(helper SHARED helper.c)\nadd_library(ops SHARED ops.c)\n"
    files = {
        "CMakeLists.txt": HEAD + cmake + "target_link_libraries(ops helper)",
        "helper.c": "extern int base; int helper(void) { return base + 1; }",
        "ops.c": "int base = 4, helper(void); int value(void) { return helper(); }",
    }
    write(tmp_path, files)
    assert loaded_value(tmp_path) == "5"
