"""Building the toolkit, on small stand-ins for its sources."""

import os
import subprocess
import sys

import pytest

from opharness import simulator
from opharness.errors import UserError
from opharness.simulator import toolkit_folder

BUILD = """
import pathlib, sys
from opharness.simulator import toolkit_folder
toolkit_folder._SOURCES = pathlib.Path(sys.argv[1])
print(toolkit_folder.toolkit())
"""


@pytest.fixture
def sources(tmp_path, monkeypatch):
    for name in ("runtime", "core", "include", "bin"):
        (tmp_path / "cann" / name).mkdir(parents=True)
    for name in ("include/other_names.txt", "bin/set_env.sh"):
        (tmp_path / "cann" / name).touch()
    (tmp_path / "cann/runtime/a.cpp").write_text("int a() { return 1; }")
    (tmp_path / "cann/runtime/missing.h").write_text("#define LINKED(...)\n#define DECLARED(...)")
    (tmp_path / "cann/core/b.cpp").write_text('#include "b.h"\nint b() { return B; }')
    (tmp_path / "cann/include/b.h").write_text("#define B 1")
    compiler = tmp_path / "c++"
    compiler.write_text(
        f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n'
        'case "$*" in *libgraph*) [ -z "$DIE" ] || kill -9 $PPID;; esac\nexec g++ "$@"\n'
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))
    monkeypatch.setenv("OPHARNESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(toolkit_folder, "_SOURCES", tmp_path / "cann")
    return tmp_path / "cann"


def compilations(sources, name):
    return (sources.parent / "calls").read_text().count(f"/{name} ")


def start(sources, **variables):
    command = [sys.executable, "-c", BUILD, sources]
    return subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE)


def test_two_processes_build_once_and_an_edit_recompiles_only_its_users(sources):
    first, second = [one.communicate(timeout=300)[0] for one in (start(sources), start(sources))]
    assert first == second == f"{simulator.toolkit()}\n".encode()
    assert (compilations(sources, "a.cpp"), compilations(sources, "b.cpp")) == (1, 1)

    (sources / "include/b.h").write_text("#define B 2")
    assert f"{simulator.toolkit()}\n".encode() != first
    assert (compilations(sources, "a.cpp"), compilations(sources, "b.cpp")) == (1, 2)


def test_a_build_that_was_killed_is_done_again(sources):
    killed = start(sources, DIE="1")
    killed.communicate(timeout=300)
    assert killed.returncode == -9
    assert (simulator.toolkit() / "lib64/libhccl.so").exists()


def test_a_missing_compiler_is_explained(sources, monkeypatch):
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", str(sources))
    with pytest.raises(UserError, match=r"No C\+\+ compiler.*Install"):
        simulator.toolkit()


def test_a_cache_that_cannot_be_made_is_explained(sources, monkeypatch):
    monkeypatch.setenv("OPHARNESS_CACHE", str(sources / "include/b.h"))
    with pytest.raises(UserError, match="OPHARNESS_CACHE"):
        simulator.toolkit()
