"""What the card's compiler refuses is refused here, and its mend is accepted."""

import re

import numpy as np
import pytest

from tests.simulator.compiler.programs import shell

INCLUDES = "#include <algorithm>\n#include <cmath>\n#include <limits>\n#include <vector>\n#line 1\n"
REFUSED = {
    "*y = (float)n;": "cannot cast an unsigned integer to float",
    "*y = 1.0f / static_cast<float>(n + 1);": "cannot cast",
    "*y = float(uint64_t(n) << 8);": "cannot cast",
    "*y = float(Tiling{n}.length);": "cannot cast",
    "x[0] = uint32_t(*y) >> 8;": "cannot cast float to",
    "std::vector<int> v(n);": "cannot use std::vector",
    "std::sort(y, y + n);": "cannot use std::sort",
    "*y = std::exp(*y);": "cannot use std::exp",
    "*y = expf(*y);": "cannot use expf",
    "*y = *new float[n]{};": "has no heap",
}
TYPES = "using Count = uint32_t; struct Tiling { Count length; };"


def test_each_refusal_gives_its_line(build_error):
    kernels = (
        f"KERNEL k{line}(GM_ADDR x, __gm__ float* y, uint32_t n) {{ {statement} }}"
        for line, statement in enumerate(REFUSED)
    )
    errors = build_error(INCLUDES + TYPES + "\n".join(kernels))
    for line, message in enumerate(REFUSED.values(), 1):
        assert re.search(rf"kernel.cpp:{line}: error: .*{message}", errors), (line, errors)


def test_the_mends_and_host_code_are_accepted(build_kernels):
    kernels = build_kernels(f"""{INCLUDES}
        constexpr uint32_t kLength = 8;
        constexpr int Twice(int x) {{ return 2 * x; }}
        const half kHalf = 0.5;
        float on_the_host(uint32_t n) {{ return std::vector<float>(n, n)[0]; }}
        KERNEL k(__gm__ float* y, uint32_t n, uint16_t m) {{
          y[0] = int32_t(n), y[1] = int64_t(n), y[2] = int32_t(m), y[3] = kLength;
          y[4] = Twice(n), y[5] = std::numeric_limits<float>::max(), y[6] = kHalf;
          y[7] = int32_t(uint32_t(int32_t(y[0])));
          y[8] = n != 0 ? (float)6 /
                              n : 0;
        }}""")
    (y,) = kernels.launch("k", 1, np.zeros(9, "f4"), 3, 5).arrays
    assert y.tolist() == [3, 3, 5, 8, 6, np.finfo("f4").max, 0.5, 3, 2]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "\nint helper() { return 1; }\nKERNEL k(GM_ADDR x) { *x = helper(); }",
            ":2: error: a kernel calls this host",
        ),
        (
            "int read();\nconst int size = read();\nKERNEL k(GM_ADDR x) { *x = size; }",
            ":2: error: a kernel uses `size`",
        ),
        ("__global__ int k() { return 1; }", ":1: error: a __global__ function must return void"),
        ("__global__ __mix__(2, 1) void k() {}", ":1: error: __mix__ takes"),
        ("KERNEL k() {}\nvoid go() { k<<<1>>(); }", ":2: error: a launch is kernel<<<"),
        ("KERNEL k() {\n  if (true) {\n}", ":1: error: this `{` is never closed"),
        ("KERNEL k(GM_ADDR x {\n})) ", ":2: error: this `)` does not close anything"),
        (
            "struct Q {}; struct W { Q a; int Q; }; KERNEL k(GM_ADDR x) { x = 5; }",
            "invalid conversion",
        ),
    ],
)
def test_mistakes_are_named(build_error, source, message):
    assert message in build_error(source)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--npu-arch=dav-3510 k.asc", "only Atlas A2 and A3 are simulated"),
        ("--enable-simt k.asc", "SIMT is not simulated"),
        ("-M k.asc", "-M is not simulated"),
        ("k.ASC", "no source was given"),
        ("--npu-soc=Ascend310P3 k.asc", "only Atlas A2 and A3"),
        ("gone.asc", "gone.asc: No such file"),
    ],
)
def test_commands_that_cannot_be_served(tmp_path, options, message):
    done = shell(tmp_path, f"bisheng -c {options}", {"k.asc": ""})
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr
    assert "Traceback" not in done.stderr
