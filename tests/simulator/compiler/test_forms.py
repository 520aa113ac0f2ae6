"""The forms in which today's Ascend C is written and built."""

import re

import pytest

from opharness import simulator
from tests.simulator.compiler.programs import HEAD, output, shell

LAUNCHES = """#include <string>
#include <vector>
using AscendC::printf;
enum class Mode : uint8_t { kFast = 1, kExact };
struct Tiling { uint32_t length; float scales[2]; struct { int8_t rows, columns; } tile; };
static std::vector<std::string> started{std::string(40, '>') + R"x( "<<<" } )x"};
struct Counted { Counted() : a(1), b{2} { std::puts("once"); } int a, b; } counted;

namespace outer::inner {
template <typename T, int n = 1, Mode mode = Mode::kFast>
__global__ __vector__ void scaled(T value, Tiling tiling, int = 7) {
  printf("scaled %d %d %g %d\\n", int(sizeof(T)), n + int(mode), value * tiling.scales[1],
         tiling.tile.columns);
}
}  // namespace outer::inner
namespace {
template <typename... Values>
__vector__ __global__ void summed(Values... values) { printf("sum %d\\n", (0 + ... + values)); }
}
__global__ __vector__ void overloaded(int) { printf("int\\n"); }
__global__ __cube__ void overloaded(__gm__ float*, std::pair<int, int>* = nullptr) {
  printf("pointer on %d\\n", g_coreType);
}
__forceinline__ [host, aicore] inline int twice(int x) { return 2 * x; }
template <int n>
__schedmode__(1) __global__ __mix__(1, 2) void mixed() {
#ifdef __DAV_C220_CUBE__
  printf("cube %d\\n", twice(AscendC::GetBlockIdx()));
#else
  printf("vector %d\\n", twice(AscendC::GetBlockIdx()));
#endif
}
#define DEFINE(T) extern "C" __global__ __aicore__ void of_##T(T x) { printf(#T " %g\\n", +x); }
DEFINE(float)
DEFINE(half)
#define LAUNCH(T, ...) of_##T<<<1, nullptr, stream>>>(__VA_ARGS__)
__global__ __vector__ void later(__gm__ int* x);

struct Stream { aclrtStream raw; operator aclrtStream() const { return raw; } };
template <int n>
void go(Stream stream, Tiling tiling) {
  return outer::inner::scaled<float, (n > 2 ? n >> 1 : 0), Mode::kExact>
      <<<1, 0, stream>>>(2, tiling);
}

int main() {
#ifdef __NPU_ARCH__
  std::puts("host code was built for a core");
#endif
  aclrtStream stream = open_stream();
  Tiling tiling{8, {1, 1.5}, {3, 4}};
  ::outer::inner::scaled<<<1, 0, stream>>>(int16_t(2), tiling);
  tiling.tile.columns = 5;  // a launch has its own copy
  go<8>({stream}, tiling);
  summed<<<static_cast<uint32_t>(sizeof(char)), 0, stream>>>(1, 2, twice(3));
  if (started.empty()) overloaded<<<9, 0, stream>>>(1); else overloaded<<<1, 0, stream>>>(1);
  overloaded<<<1, 0, stream>>>(static_cast<float*>(nullptr));
  mixed<1><<<1, 0, stream>>>();
  LAUNCH(float, 1);
  LAUNCH(half, half(0.5));
  void (*table[])(int*) = {later};
  table[0]<<<1, 0, stream>>>(nullptr);
  aclrtSynchronizeStream(stream);
  later<<<2>>>(nullptr);
  return aclrtSynchronizeDevice();
}
__global__ __vector__ void later(__gm__ int* x) { printf("later %d\\n", int(block_idx)); }
"""


def test_kernels_are_launched_in_every_form(tmp_path):
    lines = output(
        tmp_path, "bisheng k.asc --npu-arch=dav-2201 -o k && ./k", {"k.asc": HEAD + LAUNCHES}
    )
    assert lines == [
        *("once", "scaled 2 2 3 4", "scaled 4 6 3 5", "sum 9", "int", "pointer on 1"),
        *("cube 0", "vector 0", "vector 2", "float 1", "half 0.5", "later 0", "later 0", "later 1"),
    ]


AWKWARD = """#include <new>
struct Q {};
struct Renames { Q a; int Q; };
struct Tiling { struct __attribute__((packed)) { char a; int b; }; union alignas(8) { int c; }; };
template <class T> using Select = T;
template <int n, typename = std::enable_if_t<n < 4>> __aicore__ inline int small() { return n; }
struct Op { __aicore__ void LoadData() {} };
__aicore__ int mallocUb(int n) {
  int sum = 0;
#pragma GCC unroll 4
  for (int i = 0; i < n; ++i) sum += [&] [aicore] (int j) { return j; }(i);
  return *new (&n) int(sum);
}
template <int n, bool is_small = n < 4> struct Sized {};
__global__ __aicore__ auto k(Tiling) -> void {
  Select<int> aicore = 0, table[1][1] = {{small<1>()}};
  Op().LoadData();
  AscendC::printf("%d %d\\n", int(AscendC::GetBlockIdx()), mallocUb(3) + table[0][aicore]);
}
#define BOTH \\
  namespace a { __global__ __vector__ void kind() { AscendC::printf("%d\\n", g_coreType); } } \\
  namespace b { __global__ __cube__ void kind() { AscendC::printf("%d\\n", g_coreType); } }
BOTH
int main() {
  float mad = 0;
  aclrtStream stream = open_stream();
  k<<<2, 0, stream>>>({});
  a::kind<<<1, 0, stream>>>(), b::kind<<<1, 0, stream>>>();
  aclrtSynchronizeDevice();
  std::fflush(stdout);
  return mallocUb(mad);
}
"""


def test_awkward_cpp_is_read_rightly(tmp_path):
    files = {"k.asc": HEAD + AWKWARD, "first.h": "__aicore__ inline void early() {}"}
    command = "bisheng -include first.h -flto -z now --npu-arch dav-2201 k.asc; ./a.out"
    done = shell(tmp_path, command, files)
    assert done.stdout.splitlines() == ["0 4", "1 4", "2", "1"], done.stderr
    assert "host code called the __aicore__ function `int mallocUb(int)`" in done.stderr


def test_the_depfile_has_the_headers_of_every_side(tmp_path):
    source = """#if defined(__DAV_CUBE__)\n#include "cube.h"
    #elif defined(__DAV_VEC__)\n#include "vector.h"\n#else\n#include "host.h"\n#endif
    #include <pto/pto-inst.hpp>
    __global__ __mix__(1, 2) void k() {}"""
    files = {"k.asc": source, "cube.h": "", "vector.h": "", "host.h": "", "out/k.d": ""}
    words = " ".join(output(tmp_path, "bisheng -MD -MP -c k.asc -o out/k.o; cat out/k.d", files))
    assert {"out/k.o:", "cube.h", "vector.h", "host.h"} <= set(words.split())
    assert "pto" not in words  # no such file is left for make to look for


OP = """
struct Op { [[gnu::noinline]] __aicore__ int Number() { return %d; } };
__aicore__ int helper() { return Op().Number(); }
static __global__ __vector__ void kernel() { AscendC::printf("%%d\\n", helper() + OFFSET); }
void launch_%d(void* stream) { kernel<<<1, 0, stream>>>(); }
"""
MAIN = """
#include "acl/acl.h"
void launch_1(void*), launch_2(void*), launch_3(void*);
int main() {
  aclInit(nullptr), aclrtSetDevice(0);
  launch_1(nullptr), launch_2(nullptr), launch_3(nullptr);
  return aclrtSynchronizeDevice();
}
"""
OPS = {
    "one.asc": HEAD + '#include "offset.h"' + OP % (1, 1),
    "two.asc": HEAD + OP % (2, 2),
    "three.cpp": HEAD + OP % (3, 3),
    "offset.h": "#define OFFSET 10\n",
    "main.cpp": MAIN,
}
CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.16)
set(CMAKE_ASC_ARCHITECTURES dav-2201 CACHE STRING "")
find_package(ASC REQUIRED)
project(user LANGUAGES ASC CXX)
add_library(one STATIC one.asc)
add_library(two SHARED two.asc)
target_compile_options(two PRIVATE $<$<COMPILE_LANGUAGE:ASC>:-DOFFSET=20 -Werror>)
ascendc_library(three STATIC three.cpp)
ascendc_compile_options(three PRIVATE -mllvm -cce-aicore-jump-expand -DOFFSET=30)
add_executable(main main.cpp)
target_link_libraries(main PRIVATE one two three tiling_api platform)
"""


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_the_asc_language_builds_and_follows_headers(tmp_path, generator):
    root = tmp_path / "my project"
    build = "cmake --build build >&2 && build/main"
    files = OPS | {"CMakeLists.txt": CMAKE_LISTS}
    assert output(root, f"cmake -G '{generator}' -B build >&2; {build}", files) == [
        *("11", "22", "33")
    ]
    assert output(root, build, {"offset.h": "#define OFFSET 40\n"}) == ["41", "22", "33"]


def test_set_env_alone_gives_a_shell_the_compiler(tmp_path):
    script = f"""
        source '{simulator.toolkit()}/set_env.sh'
        bisheng -lib one.asc -o libone.a
        bisheng -x asc -shared -fPIC -std=c++17 -lascendcl -DOFFSET=0 two.asc three.cpp -o libtwo.so
        bisheng main.cpp -L. -lone -ltwo -Wl,-rpath,. -o main && ./main"""
    clean = 'env -i PATH=/usr/bin:/bin OPHARNESS_PYTHON="$OPHARNESS_PYTHON" bash -e build.sh'
    assert output(tmp_path, clean, OPS | {"build.sh": script}) == ["11", "2", "3"]


def test_an_ascendc_library_launches_its_own_kernels_with_untyped_pointers(tmp_path):
    source = """extern "C" __global__ __aicore__ void k(GM_ADDR x, __gm__ float* y, int64_t n) {
      AscendC::printf("%d %d\\n", x == (GM_ADDR)y, int(n));
    }
    int main() { void* x = nullptr; k<<<1, nullptr, open_stream()>>>(x, x, 3);
      aclrtSynchronizeDevice(); }
    """
    command = "bisheng --launch-headers . -x asc k.cpp -o k && ./k"
    assert output(tmp_path, command, {"k.cpp": HEAD + source}) == ["1 3"]


def test_a_finding_gives_the_line_in_a_file_as_windows_saves_it(tmp_path):
    source = """// 核函数
#define ENTRY(name) template <int n> __global__ __vector__ void name()
ENTRY(stops) {
  AscendC::printf("停止\\n");
  AscendC::Trap();
}
int main() {
  stops<1><<<1, 0,
             open_stream()>>>();
  aclrtSynchronizeDevice();
  std::printf("%d\\n", __builtin_LINE());
}"""
    text = (HEAD + source).replace("\n", "\r\n")
    files = {"算子 a.asc": text.encode("gbk"), "算子 b.asc": text.encode("utf-8-sig")}
    done = shell(tmp_path, 'for f in *.asc; do bisheng "$f"; ./a.out; done', files)
    assert done.stdout.splitlines()[1:] == ["11", "停止", "11"]
    assert re.findall("(.*): error", done.stderr) == ["算子 a.asc:5", "算子 b.asc:5"]


def test_an_error_in_a_running_kernel_is_printed_with_its_arguments(tmp_path):
    source = """struct Tiling { int rows; };
__global__ __vector__ void stops(int n, Tiling tiling) { AscendC::Trap(); }
int main() { stops<<<1, 0, open_stream()>>>(3, {4}), aclrtSynchronizeDevice(); }"""
    done = shell(tmp_path, "bisheng a.asc; timeout 60 ./a.out", {"a.asc": HEAD + source})
    assert "launch: stops<<<1>>>(n=3, tiling={rows=4})" in done.stderr


def test_a_kernel_that_differs_between_the_host_and_the_cores_is_not_run(tmp_path):
    source = """struct Tiling {
    #ifdef __NPU_ARCH__
      int extra;
    #endif
      int length; };
    __global__ __vector__ void k(Tiling) {}
    int main() { k<<<1, 0, open_stream()>>>({}); }"""
    done = shell(tmp_path, "bisheng k.asc; ./a.out", {"k.asc": HEAD + source})
    assert "k.asc:6: the host launches `void k(Tiling)`, but the vector cores" in done.stderr
