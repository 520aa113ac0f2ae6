"""ascendc.cmake and find_package(ASC) build untouched projects."""

import os
import subprocess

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
struct Op { [[gnu::noinline]] __aicore__ int Number() { return %s; } };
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
