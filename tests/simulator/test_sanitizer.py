"""Within one block: each fault is named with its line, and its legal twin is left in peace."""

import numpy as np
import pytest

from tests.simulator.kernels import HELPERS, Guarded

SOURCE = (
    HELPERS
    + """
KERNEL window(GM_ADDR x, GM_ADDR z, int64_t from, uint32_t loaded, int64_t to, uint32_t stored) {
  TPipe pipe;
  auto a = local(pipe, 8192), b = local(pipe, 8192);
  DataCopy(a, global(x)[from], loaded);  // window in
  after<HardEvent::MTE2_V>();
  Add(b, a, a, 2048);
  after<HardEvent::V_MTE3>();
  DataCopyPad(global(z)[to], b, DataCopyExtParams{1, stored * 4, 0, 0, 0});  // window out
}

KERNEL lone(GM_ADDR z, uint32_t written, uint32_t stored, int atomic) {
  TPipe pipe;
  auto a = local(pipe);
  Duplicate(a, 1.0f, written);
  after<HardEvent::V_MTE3>();
  if (atomic == 1) SetAtomicAdd<float>();
  if (atomic == 2) SetAtomicMax<float>();
  DataCopyPad(global(z), a, DataCopyExtParams{1, stored * 4, 0, 0, 0});
}

KERNEL leap(GM_ADDR first, GM_ADDR second, GM_ADDR z) {
  const bool first_is_lower = first < second;
  auto lower = global<uint8_t>(first_is_lower ? first : second);
  const int64_t gap = first_is_lower ? second - first : first - second;
  global<uint8_t>(z).SetValue(GetBlockIdx() * 64, lower.GetValue(GetBlockIdx() * (gap + 300)));
  global<uint8_t>(z).SetValue(GetBlockIdx() * 64, first_is_lower);
}

KERNEL slice(uint32_t bytes, uint32_t offset, int32_t count) {
  TPipe pipe;
  local(pipe);
  TQue<TPosition::VECIN, 1> queue;
  pipe.InitBuffer(queue, 2, bytes);  // slice buffers
  auto a = queue.AllocTensor<float>();
  Add(a[offset], a[offset], a[offset], count);  // slice use
}

KERNEL covered(GM_ADDR x, GM_ADDR z, bool barrier) {
  TPipe pipe;
  auto a = local(pipe), b = local(pipe);
  DataCopy(b, global(x), 8);
  after<HardEvent::MTE2_MTE3>();
  DataCopy(global(z), a, 8);
  if (barrier) PipeBarrier<PIPE_MTE3>();
  DataCopy(global(z), b, 8);
}

KERNEL staged(GM_ADDR z, GM_ADDR workspace, bool written, bool flag, bool stored) {
  TPipe pipe;
  auto a = local(pipe), b = local(pipe);
  for (int i = 0; written && i < 8; ++i) a.SetValue(i, i);
  DataCopy(global(workspace), a, 8);
  if (flag) after<HardEvent::MTE3_MTE2>();
  DataCopy(b, global(workspace), 8);  // staged back
  after<HardEvent::MTE2_MTE3>();
  if (stored) DataCopy(global(z), b, 8);
}

KERNEL scalars(GM_ADDR x, GM_ADDR z, uint32_t local_index, uint32_t global_index) {
  TPipe pipe;
  auto a = local(pipe);
  DataCopy(a, global(x), 8);
  const float first = a.GetValue(local_index);
  Add(a, a, a, 8);
  global(z).SetValue(0, first);
  global(z).SetValue(1, a(7) + global(x).GetValue(global_index));  // scalar load
}

KERNEL flags(GM_ADDR x, GM_ADDR z, int missing) {
  TPipe pipe;
  auto a = local(pipe), b = local(pipe);
  for (int i = 0; i < 2; ++i) {
    DataCopy(a, global(x)[i * 8], 8);  // flags in
    if (missing != 0) after<HardEvent::MTE2_V>();
    Add(b, a, a, 8);  // flags add
    b = b + b;
    if (missing != 1) after<HardEvent::V_MTE3>();
    DataCopy(global(z)[i * 8], b, 8);  // flags out
    if (missing != 2) after<HardEvent::V_MTE2>();
    if (missing != 3) after<HardEvent::MTE3_V>();
  }
}

KERNEL bound(GM_ADDR x, GM_ADDR z, int style) {
  TPipe pipe;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> queue;
  pipe.InitBuffer(queue, 2, 32);
  for (int i = 0; i < 8; ++i) {
    auto a = queue.AllocTensor<float>();
    DataCopy(a, global(x)[i * 8], 8);
    if (style == 2) {
      queue.EnQue<TPosition::GM, TPosition::VECIN>(a);
      a = queue.DeQue<TPosition::GM, TPosition::VECIN, float>();
      Add(a, a, a, 8);
      queue.EnQue<TPosition::VECOUT, TPosition::GM>(a);
      a = queue.DeQue<TPosition::VECOUT, TPosition::GM, float>();
    } else {
      queue.EnQue(a);
      a = queue.DeQue<float>();
      if (style == 1) Add(a, a, a, 8);
    }
    DataCopy(global(z)[i * 8], a, 8);
    queue.FreeTensor(a);
  }
}

KERNEL pooled(GM_ADDR x, GM_ADDR z, uint32_t bytes) {
  TPipe pipe;
  TBufPool<TPosition::VECCALC> pool;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 0> queue;
  pipe.InitBufPool(pool, 64);
  for (int i = 0; i < 8; ++i) {
    pool.InitBuffer(queue, 2, bytes);
    LocalTensor<float> a;
    queue.AllocTensor(a);
    DataCopy(a, global(x)[i * 8], 8);
    queue.EnQue(a);
    queue.DeQue(a);
    DataCopy(global(z)[i * 8], a, 8);
    queue.FreeTensor(a);
    pool.Reset();
  }
}

KERNEL misuse(int how) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> queue, other, bare;
  pipe.InitBuffer(queue, 2, 32);
  pipe.InitBuffer(other, 9, 32);
  auto a = queue.AllocTensor<float>(), b = queue.AllocTensor<float>();
  LocalTensor<float> none;
  switch (how) {
    case 0: queue.AllocTensor<float>(); break;
    case 1: queue.DeQue<float>(); break;
    case 2: queue.EnQue(a); queue.EnQue(b); queue.DeQue<float>(); queue.DeQue<float>(); break;
    case 3: queue.FreeTensor(a); queue.FreeTensor(a); break;
    case 4: other.FreeTensor(a); break;
    case 5: bare.AllocTensor<float>(); break;
    case 6: queue.EnQue(a); break;
    case 7: queue.FreeTensor(a); Add(b, a, a, 8); break;
    case 8: Add(none, a, a, 8); break;
    case 9: WaitFlag<HardEvent::MTE2_V>(1); break;
    case 10: SetFlag<HardEvent::MTE2_V>(1); break;
    case 11: SetFlag<HardEvent::V_S>(0); SetFlag<HardEvent::V_S>(0); break;
    case 12: for (int i = 0; i < 9; ++i) other.FreeTensor(a = other.AllocTensor<float>()); break;
    case 13: ascendc_assert(how < 0, "negative"); break;
    case 14: a.SetValue(0, 8 / (how - 14)); break;
    case 15: a[4] = a + b; break;
  }
}
"""
)
X = np.arange(64, dtype=np.float32)
EXCEPTION, TIMEOUT, TRAP = 507035, 507034, 507036


@pytest.fixture(scope="module")
def kernels(build_kernels):
    return build_kernels(SOURCE)


def test_padding_that_is_read_and_computed_on_but_never_stored_is_legal(kernels):
    run = kernels.launch("window", 1, X[:10], X[:10], 0, 16, 0, 10)
    assert run.arrays[1].tolist() == (2 * X[:10]).tolist()
    assert (run.findings, run.error) == ([], 0)


def test_an_unused_read_far_past_the_end_is_a_warning(kernels):
    run = kernels.launch("window", 1, X[:10], X[:10], 0, 2048, 0, 10)
    assert (run.only.kind, run.only.error, run.error) == ("global-overread", False, 0)


def test_bytes_from_past_the_end_are_followed_to_the_output(kernels):
    run = kernels.launch("window", 1, X[:10], X[:12], 0, 16, 0, 12)
    assert (run.only.kind, run.only.line) == ("global-out-of-bounds", kernels.line_of("window in"))
    assert "bytes [0:64] of `x`, reaching 24 bytes past the end of its 40" in run.only.message
    assert f"bytes [40:48] of `z` at line {kernels.line_of('window out')}" in run.only.message
    assert run.only.file.endswith("kernel.cpp")


@pytest.mark.parametrize(
    ("to", "text"), [(4, "16 bytes past the end"), (-1, "[-4:28] of `z`, reaching 4 bytes before")]
)
def test_a_write_beside_the_tensor_is_an_error_that_a_card_would_not_notice(kernels, to, text):
    run = kernels.launch("window", 1, X, Guarded(X[:8]), 0, 8, to, 8)
    assert (run.only.kind, run.only.line) == ("global-out-of-bounds", kernels.line_of("window out"))
    assert text in run.only.message
    assert (run.only.error, run.error) == (True, 0)


@pytest.mark.parametrize(
    "arguments",
    [
        (X, X, 0, 64, 0, 2048),
        (X, X, 2**44, 8, 0, 8),
        (X, X, 0, 8, -(2**44), 8),
        (None, X, 0, 8, 0, 8),
    ],
    ids=["long write", "wild read", "wild write", "null"],
)
def test_leaving_device_memory_faults_and_writes_nothing(kernels, arguments):
    run = kernels.launch("window", 1, *arguments)
    assert (run.only.kind, run.error) == ("global-out-of-bounds", EXCEPTION)
    assert run.arrays[-1].tolist() == X.tolist()


def test_never_written_memory_is_followed_through_vector_instructions(kernels):
    kernels.launch("window", 1, X, X, 0, 64, 0, 64)  # leaves defined values in the same buffers
    run = kernels.launch("window", 1, X, X, 0, 8, 0, 12)
    assert (run.only.kind, run.only.line) == ("never-written", kernels.line_of("window out"))
    assert "bytes [32:48] of `z`" in run.only.message
    assert np.isnan(run.arrays[1][8:12]).all()


@pytest.mark.parametrize(
    ("written", "stored", "atomic", "kind"),
    [
        (1, 8, None, "unwritten-padding"),
        (15, 16, None, "unwritten-padding"),
        (1, 7, None, "never-written"),
        (1, 16, None, "never-written"),
        (8, 16, None, "never-written"),
        (1, 8, "add", "unwritten-padding"),
        (1, 16, "add", "never-written"),
        (1, 8, "max", "never-written"),
    ],
)
def test_garbage_in_the_rest_of_a_block_is_only_a_warning(kernels, written, stored, atomic, kind):
    mode = [None, "add", "max"].index(atomic)
    finding = kernels.launch("lone", 1, X, written, stored, mode).only
    assert (finding.kind, finding.error) == (kind, kind == "never-written")


def test_an_overrun_that_lands_beside_another_argument_names_its_own(kernels):
    run = kernels.launch("leap", 2, Guarded(X), Guarded(X), np.zeros(128, np.uint8))
    assert f"of `{'first' if run.arrays[2][0] else 'second'}`" in run.only.message


def test_the_unified_buffer_may_be_filled_to_the_last_byte(kernels):
    size = (192 - 1) * 1024 // 2
    assert kernels.launch("slice", 1, size, 8, size // 4 - 8).findings == []


@pytest.mark.parametrize(
    ("arguments", "kind", "line", "text", "error"),
    [
        ((97793, 0, 8), "ub-overflow", "slice buffers", "196672; the unified buffer has 196608", 1),
        ((64, 3, 8), "local-misaligned", "slice use", "at byte 12", 1),
        ((64, 8, 16), "local-out-of-bounds", "slice use", "[32:96] of a local buffer of 64", 0),
        ((64, 2**20, 8), "local-out-of-bounds", "slice use", "outside the unified buffer", 1),
    ],
)
def test_local_faults(kernels, arguments, kind, line, text, error):
    run = kernels.launch("slice", 1, *arguments)
    assert (run.only.kind, run.only.line) == (kind, kernels.line_of(line))
    assert text in run.only.message
    assert (run.only.error, run.error) == (True, EXCEPTION if error else 0)


def test_garbage_that_a_later_copy_covers_is_legal_after_a_barrier(kernels):
    assert kernels.launch("covered", 1, X, X, True).findings == []
    unordered = kernels.launch("covered", 1, X, X, False).only
    assert (unordered.kind, unordered.error) == ("overlapping-copies", False)


def test_garbage_may_rest_in_the_workspace_but_not_pass_through_it(kernels):
    assert kernels.launch("staged", 1, X, X, False, True, False).findings == []
    assert kernels.launch("staged", 1, X, X, False, True, True).kinds == ["never-written"]


def test_reading_back_global_memory_needs_a_flag(kernels):
    assert kernels.launch("staged", 1, X, X, True, True, True).findings == []
    race = kernels.launch("staged", 1, X, X, True, False, True).only
    assert (race.kind, race.line) == ("pipe-race", kernels.line_of("staged back"))


def test_the_compiler_orders_whatever_the_scalar_unit_touches(kernels):
    run = kernels.launch("scalars", 1, X, X[:2], 3, 63)
    assert run.arrays[1].tolist() == [3, 14 + 63]
    assert run.findings == []


def test_a_never_written_scalar_is_an_error_once_stored(kernels):
    run = kernels.launch("scalars", 1, X, X[:2], 8, 0)
    assert "undefined-scalar" in run.kinds
    assert "never-written" in [finding.kind for finding in run.errors]


def test_a_scalar_from_past_the_end_is_an_error(kernels):
    finding = kernels.launch("scalars", 1, X, X[:2], 0, 64).only
    assert (finding.kind, finding.line) == ("global-out-of-bounds", kernels.line_of("scalar load"))


def test_flags_order_the_pipes_and_vector_instructions_need_no_barrier(kernels):
    run = kernels.launch("flags", 1, X, X[:16], -1)
    assert run.arrays[1].tolist() == (4 * X[:16]).tolist()
    assert run.findings == []


@pytest.mark.parametrize(
    ("missing", "later", "earlier", "event"),
    [
        (0, "flags add", "flags in", "MTE2_V"),
        (1, "flags out", "b = b + b", "V_MTE3"),
        (2, "flags in", "flags add", "V_MTE2"),
        (3, "flags add", "flags out", "MTE3_V"),
    ],
)
def test_each_missing_flag_is_a_race(kernels, missing, later, earlier, event):
    run = kernels.launch("flags", 1, X, X[:16], missing)
    race = run.errors[0]
    assert (race.kind, race.line, run.error) == ("pipe-race", kernels.line_of(later), 0)
    assert f"at line {kernels.line_of(earlier)}" in race.message
    assert event in race.hint


@pytest.mark.parametrize(("style", "factor"), [(0, 1), (2, 2)], ids=["copy", "in place"])
def test_a_bound_queue_orders_what_it_says(kernels, style, factor):
    run = kernels.launch("bound", 1, X, 0 * X, style)
    assert run.arrays[1].tolist() == (factor * X).tolist()
    assert run.findings == []


def test_a_bound_queue_does_not_order_a_compute_between_its_copies(kernels):
    assert set(kernels.launch("bound", 1, X, X, 1).kinds) == {"pipe-race"}


def test_a_pool_is_reused_after_a_reset(kernels):
    run = kernels.launch("pooled", 1, X, 0 * X, 32)
    assert (run.arrays[1].tolist(), run.findings) == (X.tolist(), [])
    assert "the pool has 64" in kernels.launch("pooled", 1, X, X, 33).only.message


@pytest.mark.parametrize(
    ("how", "kind", "text", "error"),
    [
        (0, "hang", "all 2 of the queue's buffers are in use", TIMEOUT),
        (1, "queue-misuse", "finds the queue empty", EXCEPTION),
        (2, "queue-misuse", "2 tensors wait in a queue of depth 1", 0),
        (3, "queue-misuse", "already freed", 0),
        (4, "queue-misuse", "not from this queue", EXCEPTION),
        (5, "queue-misuse", "has no buffers", EXCEPTION),
        (6, "queue-misuse", "EnQue has no DeQue", 0),
        (7, "use-after-free", "was freed", 0),
        (8, "no-buffer", "has no buffer", EXCEPTION),
        (9, "hang", "nothing has set MTE2_V id 1", TIMEOUT),
        (10, "flag-misuse", "leaves MTE2_V id 1 set", 0),
        (11, "flag-misuse", "still set", 0),
        (12, "event-ids", "ninth event id from V to MTE2", 0),
        (13, "trap", "how < 0", TRAP),
        (14, "division-by-zero", "divided by zero", EXCEPTION),
        (15, "local-misaligned", "Add writes at byte 16", EXCEPTION),
    ],
)
def test_misuse_of_queues_and_flags(kernels, how, kind, text, error):
    run = kernels.launch("misuse", 2, how)
    assert (run.only.kind, run.only.line) == (kind, kernels.line_of(f"case {how}:"))
    assert text in run.only.message
    assert (run.only.kernel, run.only.block, run.error) == ("misuse", 0, error)


def test_buffers_that_are_never_freed_harm_nothing(kernels):
    assert kernels.launch("misuse", 1, -1).findings == []
