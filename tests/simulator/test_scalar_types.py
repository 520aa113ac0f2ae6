"""What a card's compiler refuses of scalars does not build, and what it takes does."""

import numpy as np

from tests.simulator.kernels import HELPERS

FRAME = (
    HELPERS
    + """
KERNEL run(GM_ADDR x, GM_ADDR z) {
  TPipe pipe;
  [[maybe_unused]] auto f = local(pipe);
  [[maybe_unused]] auto h = local<half>(pipe);
  [[maybe_unused]] auto b = local<bfloat16_t>(pipe);
  [[maybe_unused]] auto bits = local<uint8_t>(pipe, 256);
  %s
}
"""
)
OTHER_TYPES = {
    "Muls": "Muls(h, h, 2.0f, 8);",
    "Adds": "Adds(f, f, 1, 8, 1, {1, 1, 8, 8});",
    "Maxs": "Maxs(f, f, 0.5, 8);",
    "Duplicate": "Duplicate(f, 0, 8);",
    "Axpy": "Axpy(f, h, 2.0f, 8);",
    "CreateVecIndex": "CreateVecIndex(f, 0, 8);",
    "CompareScalar": "CompareScalar(bits, f, 0, CMPMODE::LT, 64);",
    "Select": "Select(f, bits, f, 0, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);",
}
BFLOAT, HALF = "use AscendC::ToFloat and AscendC::ToBfloat16", "cast both to float"
OF_SCALARS = {
    "f.SetValue(0, static_cast<float>(b.GetValue(0)));": BFLOAT,
    "b.SetValue(0, f.GetValue(0));": BFLOAT,
    "b.SetValue(0, b.GetValue(1) * b.GetValue(2));": BFLOAT,
    "h.SetValue(0, h.GetValue(1) + h.GetValue(2));": HALF,
    "if (h.GetValue(1) < h.GetValue(2)) Trap();": HALF,
}


def test_a_scalar_of_another_type_is_refused_with_the_mend(build_error):
    output = build_error(FRAME % "\n".join([*OTHER_TYPES.values(), "PipeBarrier<PIPE_S>();"]))
    mend = "the scalar of {} must have its tensor's type T: write static_cast<T>(value)"
    assert [name for name in OTHER_TYPES if mend.format(name) not in output] == []
    assert "PipeBarrier<PIPE_S> does not compile for a card: remove it" in output


def test_scalar_bfloat16_and_half_arithmetic_is_refused_at_its_line(build_error):
    source = FRAME % "\n".join(OF_SCALARS)
    errors = build_error(source).splitlines()
    for error, (code, mend) in zip(errors, OF_SCALARS.items(), strict=True):
        line = source[: source.index(code)].count("\n") + 1
        assert f"kernel.cpp:{line}: error: a card's compiler cannot" in error
        assert mend in error


def test_named_types_constants_and_the_conversion_functions_build(build_kernels):
    code = """
      Duplicate<bfloat16_t>(b, 3, 16);
      b.SetValue(2, -1.0f / 0.0f);
      fill(b, 0.25f, 1);
      fill(b[4], 1.0f, 1);
      fill(b, 0.5f, 1);
      Duplicate<float>(f, 1, 8);
      Muls<float>(f, f, 2, 8);
      Adds<float, float, true>(f, f, 1.0f, 8);
      h.SetValue(0, global(x).GetValue(0));
      const float sum = ToFloat(b.GetValue(0)) + Cast(b.GetValue(1)) + f.GetValue(0);
      global<bfloat16_t>(z).SetValue(1, ToBfloat16(sum + static_cast<float>(h.GetValue(0))));
    """
    # Too long for g++ to inline unasked, so it would not see that `value` is constant.
    fill = f"""__aicore__ inline void fill(LocalTensor<bfloat16_t> b, float value, int at) {{
      {"b.SetValue(at, value);" * 40} }}"""
    host = "float on_the_host(bfloat16_t x, half y) { return x * x + float(y * y); }"
    run = build_kernels(fill + FRAME % code + host, "-Wno-div-by-zero").launch(
        "run", 1, np.float32([4]), np.float32([0])
    )
    assert (run.arrays[1].tolist(), run.findings) == ([10.5], [])
