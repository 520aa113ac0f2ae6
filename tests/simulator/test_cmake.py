"""ascendc.cmake builds untouched projects, and says by name what it cannot build."""

import os
import subprocess

import pytest

from opharness import simulator

CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.16)
project(user CXX)
set(CMAKE_BUILD_TYPE Debug)
include($ENV{ASCEND_HOME_PATH}/compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
add_definitions(-DFIRST=1)
ascendc_library(plain STATIC a/kernel.cpp b/kernel.cpp)
ascendc_include_directories(plain PRIVATE common)
ascendc_compile_options(plain PRIVATE --cce-auto-sync=on -DSECOND=2 -mllvm -cce-aicore-jump-expand)
ascendc_library(tiled SHARED tiled.cpp)
ascendc_compile_definitions(tiled PRIVATE -DHAVE_WORKSPACE HAVE_TILING -DTILING_KEY_VAR=3)
add_executable(host host.cpp)
target_link_libraries(host PRIVATE plain tiled ascendcl)
"""
ENTRIES = """
#define ENTRY(T) extern "C" __global__ __aicore__ void first_##T(const T value, Pair pair) { \\
  AscendC::printf("%d %d\\n", Op().Number(), int(value) + pair.second); }
ENTRY(float)
ENTRY(int64_t)
"""
OP = """
#include "kernel_operator.h"
#if !defined(__OPTIMIZE__) || !defined(FIRST)
#error kernels are optimised in any build type, and see the folder's definitions
#endif
struct Op { [[gnu::noinline]] int Number() { return %s; } };
"""
SECOND = """
namespace ns {
__global__ __vector__ void second() { AscendC::printf("%d\\n", Op().Number()); }
}
"""
FILES = {
    "CMakeLists.txt": CMAKE_LISTS,
    "common/entries.h": "struct Pair { int first, second; };\n" + ENTRIES,
    "a/kernel.cpp": OP % "FIRST" + '#include "entries.h"\n',
    "b/kernel.cpp": OP % "SECOND" + SECOND,
    "tiled.cpp": """
#include "kernel_operator.h"
struct Tiling { int length; };
extern "C" __global__ __aicore__ void tiled(GM_ADDR scratch, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(Tiling);
  GET_TILING_DATA(data, tiling);
  AscendC::LocalTensor<float> none;
  if (TILING_KEY_IS(4)) Add<float>(none, none, none, 8);  // unqualified, as clang allows
  if (TILING_KEY_IS(3) && AscendC::GetUserWorkspace(scratch) == scratch) {
    AscendC::printf("%d %td\\n", data.length, (scratch - GetSysWorkSpacePtr()) >> 20);
  }
}
""",
    "host.cpp": """
#include "acl/acl.h"
#include "aclrtlaunch_first_float.h"
#include "aclrtlaunch_first_int64_t.h"
#include "aclrtlaunch_second.h"
#include "aclrtlaunch_tiled.h"
int main() {
  aclrtStream stream;
  void *workspace, *tiling;
  int pair[] = {7, 10};
  aclInit(nullptr);
  aclrtSetDevice(0);
  aclrtCreateStream(&stream);
  aclrtMalloc(&workspace, 17 << 20, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMalloc(&tiling, 4, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(tiling, 4, pair, 4, ACL_MEMCPY_HOST_TO_DEVICE);
  ACLRT_LAUNCH_KERNEL(first_float)(1, stream, 2.5f, pair);
  pair[1] = 20;
  ACLRT_LAUNCH_KERNEL(first_int64_t)(1, stream, 3, pair);
  ACLRT_LAUNCH_KERNEL(second)(1, stream);
  ACLRT_LAUNCH_KERNEL(tiled)(1, stream, workspace, tiling);
  ACLRT_LAUNCH_KERNEL(tiled)(1, stream, workspace, nullptr);
  return aclrtSynchronizeStream(stream) == ACL_ERROR_RT_VECTOR_CORE_EXCEPTION ? 0 : 1;
}
""",
}


def test_a_project_builds_runs_and_rebuilds_only_its_kernel(tmp_path):
    root = tmp_path / "my project"
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    environment = os.environ | simulator.environment(simulator.SimSettings())

    def run(*command):
        done = subprocess.run(
            command, cwd=root, env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    run("cmake", "-GNinja", "-B", "build")
    run("cmake", "--build", "build")
    assert "libtiled.so => not found" in run("ldd", "build/host").stdout  # CANN turns RPATH off
    environment["LD_LIBRARY_PATH"] += f":{root}/build"
    host = run("build/host")
    assert host.stdout.splitlines() == ["1 12", "1 23", "2", "7 16"]
    assert "tiled.cpp:6: error:" in host.stderr  # with no harness to take it, a finding is printed

    header = root / "common/entries.h"
    header.write_text(header.read_text() + "ENTRY(uint8_t)\n")
    log = run("cmake", "--build", "build").stdout
    assert (root / "build/include/plain/aclrtlaunch_first_uint8_t.h").exists()
    assert "host.cpp" not in log + run("cmake", "--build", "build").stdout


def test_what_is_missing_or_illegal_fails_to_build_by_name(build_error):
    output = build_error("""
        KERNEL cube(GM_ADDR x) {
          TPipe pipe;
          TQue<TPosition::A1, 1> queue;
          pipe.InitBuffer(queue, 1, 512);
          SetAtomicAdd<int64_t>();
          AscendC::Mmad(x, x, x);
        }""")
    assert "Mmad" in output
    assert "only VECIN, VECOUT and VECCALC are simulated" in output
    assert "atomic copies take float" in output


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "KERNEL k() {}\nvoid go() { k<<<1, nullptr, nullptr>>>(); }",
            "cpp:2: error: <<<>>> is not",
        ),
        ("template <int n> __global__ void k() {}", "cpp:1: error: a template entry point"),
        ("__global__ int k() { return 1; }", "must return void"),
    ],
)
def test_entry_points_that_cannot_be_launched(build_error, source, message):
    assert message in build_error(source)
