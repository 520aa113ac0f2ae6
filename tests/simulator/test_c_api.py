"""The C API: arrays in the unified buffer, and instructions on pointers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X, Y = np.random.default_rng(0).uniform(-2, 2, (2, 128)).astype(np.float32)
FORMULAS = {
    "asc_add(z, x, y, 128)": X + Y,
    "asc_sub(z, x, y, 2, 1, 1, 1, 8, 8, 0)": X - np.tile(Y[:64], 2),
    "asc_mul_sync(z, x, y, 128)": X * Y,
    "asc_div(z, x, y, 128)": X / Y,
    "asc_max(z, x, y, 128); asc_min_scalar(z, z, 1, 128)": np.maximum(X, Y).clip(max=1),
    "asc_min(z, x, y, 128); asc_max_scalar(z, z, 0, 128)": np.minimum(X, Y).clip(min=0),
    "asc_add_scalar(z, x, 3, 128); asc_log(z, z, 128)": np.log(X + 3),
    "asc_mul_scalar(z, x, 2, 2, 1, 1, 8, 8); asc_exp(z, z, 128)": np.exp(2 * X),
    "asc_abs(z, x, 128); asc_sqrt(z, z, 2, 1, 1, 8, 8)": np.sqrt(abs(X)),
    "asc_relu(z, x, 128); z[5] = x[6]": np.where(np.arange(128) == 5, X[6], X.clip(min=0)),
    "asc_duplicate(z, 1, 128); asc_set_vector_mask(0, 3); asc_duplicate(z, 7, 2, 1, 8)": np.where(
        np.arange(128) % 64 < 2, 7, 1
    ),
}
MISTAKES = {
    "asc_add(z, x, y, 128); asc_add(y, x, x, 136)": "local-out-of-bounds",
    "asc_add(z, x, y, 128); asc_copy_gm2ub(x, a, 512)": "pipe-race",
    "asc_add(z, x, y, 64)": "never-written",
    "asc_add(z, x, a, 128)": "wrong-buffer",
    "__ubuf__ half big[96][1024]; big[0][0] = 0": "ub-overflow",
}
CASES = [*FORMULAS, *MISTAKES]
SOURCE = """#include "c_api/asc_simd.h"
KERNEL run(__gm__ float* a, __gm__ float* b, __gm__ float* c, int which) {
  asc_init();
  __ubuf__ float x[128];
  __ubuf__ float y[128];
  __ubuf__ float z[128];
  asc_copy_gm2ub_sync(x, a, 512);
  asc_copy_gm2ub(y, b, 2, 8, 0, 0);
  asc_sync_notify(PIPE_MTE2, PIPE_V, EVENT_ID0);
  asc_sync_wait(PIPE_MTE2, PIPE_V, EVENT_ID0);
  CASES
  asc_sync();
  asc_copy_ub2gm(c, (__ubuf__ float*)z, 512);
}
""".replace("CASES", "\n".join(f"if (which == {n}) {{ {code}; }}" for n, code in enumerate(CASES)))


@pytest.fixture(scope="module")
def launch(build_kernels):
    kernels = build_kernels(SOURCE)
    return lambda code: kernels.launch("run", 1, X, Y, np.zeros_like(X), CASES.index(code))


@pytest.mark.parametrize("code", FORMULAS)
def test_an_instruction_matches_numpy(launch, code):
    run = launch(code)
    assert run.findings == []
    assert_allclose(run.arrays[2], FORMULAS[code], rtol=1e-6)
    assert_array_equal(run.arrays[0], X)


@pytest.mark.parametrize("code", MISTAKES)
def test_the_sanitizer_watches_the_arrays(launch, code):
    finding = launch(code).errors[0]
    assert finding.kind == MISTAKES[code]
    assert "asc_" in SOURCE.splitlines()[finding.line - 1] or "big" in code
