"""What the simulator lacks costs only the kernels that run it. Other errors stop the build."""

import numpy as np
import pytest

from tests.simulator.compiler.programs import HEAD, shell

MIXED_FILE = """
class Cube {
 public:
  __aicore__ Cube() : rows_(1) {}
  __aicore__ void Run();
  __aicore__ int Rows() { return rows_; }
 private:
  AscendC::Conv2dParams parameters_;
  int rows_;
};
__aicore__ void Cube::Run() { parameters_.cin = 0; }
template <typename T>
__aicore__ void Convolve(T x) {
  if (x > 1) AscendC::Conv2D(x);
}
using Tiling = AscendC::Conv2dTilling;
struct Derived : AscendC::Conv2dParams { __aicore__ void Go() {} };

KERNEL sound() { printf("sound %d\\n", Cube().Rows()); }
KERNEL by_member() { Cube().Run(); }
KERNEL by_template() { Convolve(1); }
KERNEL by_base() { Derived().Go(); }
KERNEL by_parameter(Tiling tiling) {}
KERNEL by_library() { AscendC::Lgamma(); }
struct Holder { AscendC::Conditional<true, AscendC::SparseMatmulType<int, 1>, int> held; };
KERNEL by_argument() { Holder().held; }
KERNEL directly() {
  AscendC::LoadImageToLocal();
}
"""


@pytest.fixture(scope="module")
def mixed_file(build_kernels):
    return build_kernels(MIXED_FILE.replace("printf", "AscendC::printf"))


def test_the_other_kernels_of_the_file_run(mixed_file, capfd):
    assert mixed_file.launch("sound", 1).error == 0
    assert capfd.readouterr().out == "sound 1\n"


@pytest.mark.parametrize(
    ("kernel", "name", "text"),
    [
        ("by_member", "Conv2dParams", "parameters_.cin"),
        ("by_template", "Conv2D", "Conv2D(x)"),
        ("by_base", "Conv2dParams", "Derived().Go"),
        ("by_parameter", "Conv2dTilling", "by_parameter"),
        ("by_library", "Lgamma", "Lgamma"),
        ("by_argument", "SparseMatmulType", "Holder().held"),
        ("directly", "LoadImageToLocal", "LoadImageToLocal"),
    ],
)
def test_a_kernel_says_what_it_lacks_and_where(mixed_file, kernel, name, text):
    run = mixed_file.launch(kernel, 1, *[b""] * (kernel == "by_parameter"))
    assert run.error != 0
    assert (run.only.kind, run.only.message) == ("not-simulated", f"not simulated: {name}")
    assert run.only.line == mixed_file.line_of(text)
    assert f"warning: not simulated: {name}\n" in mixed_file.log


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("AscendC::Addd(1);", "'Addd' is not a member"),
        ("struct Op { __aicore__ void Proces() {} }; Op().Process();", "no member named 'Process'"),
        ("CopyIn(0);", "'CopyIn' was not declared"),
        ("int x = 1", "expected"),
        ("int x = blockLength + dstStride;", "'blockLength' was not declared"),
        ("matmul::Matmul<int> forgot_the_include;", "'matmul' has not been declared"),
    ],
)
def test_a_mistake_beside_a_lack_still_fails_the_build(build_error, statement, message):
    errors = build_error(f"KERNEL lacks() {{ Conv2D(); }}\nKERNEL wrong() {{ {statement} }}")
    assert "kernel.cpp:2:" in errors
    assert message in errors
    assert "Conv2D" not in errors


@pytest.mark.parametrize("name", ["kernel_add.h", "utils/debug/mine.h"])
def test_a_missing_header_of_the_users_fails_the_build(build_error, name):
    assert f"{name}: No such file" in build_error(f'#include "{name}"\nKERNEL k() {{}}')


def test_a_cut_never_uncovers_another_meaning(build_kernels):
    kernels = build_kernels("""
        #define LACKING sizeof(AscendC::Conv2dParams)
        template <class T> constexpr int kTile = 1;
        template <> constexpr int kTile<float> = LACKING;
        constexpr int kRows = 1;
        namespace big { constexpr int kRows = LACKING; __aicore__ int Rows() { return kRows; } }
        __aicore__ int Pick(int64_t) { return 1; }
        __aicore__ int Pick(int32_t, int n = LACKING) { return n; }
        struct Base { static constexpr int n = 1; };
        struct Derived : Base { static constexpr int n = LACKING; };
        struct Other { static constexpr int n = 1; };
        KERNEL specialised(GM_ADDR x) { *x = kTile<float>; }
        KERNEL shadowed(GM_ADDR x) { *x = big::Rows(); }
        KERNEL overloaded(GM_ADDR x) { *x = Pick(3); }
        KERNEL inherited(GM_ADDR x) { *x = Derived::n; }
        KERNEL sound(GM_ADDR x) { *x = Base::n + Other::n; }""")
    x = np.zeros(1, "u1")
    for name in ("specialised", "shadowed", "overloaded", "inherited"):
        assert kernels.launch(name, 1, x).only.message == "not simulated: Conv2dParams"
    assert kernels.launch("sound", 1, x).arrays == [2]


@pytest.mark.parametrize("start", ["", "#if !PTO_VERSION(2)\n#endif"])
def test_a_header_of_canns_is_named(build_kernels, start):
    kernels = build_kernels(f"""#include <pto/pto-inst.hpp>\n{start}
        PTO_INTERNAL void load(pto::Tile<float> tile) {{ TLOAD(tile); }}
        KERNEL k(GM_ADDR x) {{ load({{}}); }}""")
    assert kernels.launch("k", 1, None).only.message == "not simulated: pto/pto-inst.hpp"


def test_the_host_code_of_an_asc_file_survives_too(tmp_path):
    source = """struct Op { AscendC::Conv2dParams p; __aicore__ void Run() { p = {}; } };
    template <int n> __global__ __cube__ void lacks() { Op().Run(); }
    __global__ __vector__ void sound() { AscendC::printf("sound\\n"); }
    void tile() { conv_tiling::Conv3dTiling tiling; Conv3dTiling other; }
    int main() {
      aclrtStream stream = open_stream();
      try { tile(); } catch (const std::exception& error) { std::puts(error.what()); }
      sound<<<1, 0, stream>>>();
      lacks<2><<<1, 0, stream>>>();
      std::printf("%d\\n", aclrtSynchronizeStream(stream) != 0);
    }"""
    done = shell(
        tmp_path, "bisheng k.asc; ./a.out", {"k.asc": "#include <exception>\n" + HEAD + source}
    )
    first, *rest = done.stdout.splitlines()
    assert "not simulated: Conv3dTiling" in first
    assert rest == ["sound", "1"]
    assert "k.asc:1: error: not simulated: Conv2dParams" in done.stderr


def test_a_header_is_named_by_its_shortest_true_path(tmp_path):
    files = {
        "k.asc": '#include "a/b/../one.h"\n#include "link/../two.h"\n',
        "a/b/empty.h": "",
        "a/one.h": "namespace AscendC {}\nusing AscendC::Conv2dParams;",
        "a/two.h": "using AscendC::Conv2dTilling;",
    }
    assert shell(tmp_path, "ln -s a/b link; bisheng -c k.asc", files).stderr.splitlines() == [
        "a/one.h:2: warning: not simulated: Conv2dParams",
        "link/../two.h:1: warning: not simulated: Conv2dTilling",
    ]
