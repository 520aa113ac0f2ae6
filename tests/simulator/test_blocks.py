"""Blocks: their numbering, their barriers, and what they do to each other's bytes."""

import numpy as np
import pytest

from tests.simulator.kernels import HELPERS

SOURCE = (
    HELPERS
    + """
__aicore__ void put(TPipe& pipe, GM_ADDR z, int64_t row, int32_t value) {
  auto a = local<int32_t>(pipe, 32);
  for (int i = 0; i < 8; ++i) a.SetValue(i, value);
  DataCopy(global<int32_t>(z)[row * 8], a, 8);  // put
}

__aicore__ void relay(TPipe& pipe, GM_ADDR to, int64_t to_row, GM_ADDR from, int64_t from_row) {
  auto a = local<int32_t>(pipe, 32);
  DataCopy(a, global<int32_t>(from)[from_row * 8], 8);  // relay
  after<HardEvent::MTE2_MTE3>();
  DataCopy(global<int32_t>(to)[to_row * 8], a, 8);
}

__aicore__ void record(GM_ADDR z) {
  auto row = global<int32_t>(z)[(g_coreType == AIC ? 0 : 64) + GetBlockIdx() * 16];
  row.SetValue(0, GetBlockNum());
  row.SetValue(1, GetBlockIdx());
  row.SetValue(2, GetSubBlockIdx());
  row.SetValue(3, GetTaskRation());
}
#define TYPED(type) \\
  KERNEL place_##type(GM_ADDR z) { KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_##type); record(z); }
TYPED(AIC_ONLY) TYPED(MIX_AIC_1_1) TYPED(MIX_AIC_1_2)
KERNEL place_untyped(GM_ADDR z) { record(z); }

KERNEL rows(GM_ADDR z, int32_t step) {
  TPipe pipe;
  put(pipe, z, GetBlockIdx() / step, 1 + GetBlockIdx());
}

KERNEL scalars(GM_ADDR z, int32_t stride) {
  global<int32_t>(z).SetValue(GetBlockIdx() * stride, 1 + GetBlockIdx());  // scalar store
}

KERNEL zero_then_add(GM_ADDR z, bool barrier) {
  TPipe pipe;
  if (GetBlockIdx() == 0) put(pipe, z, 0, 0);
  barrier ? SyncAll() : PipeBarrier<PIPE_MTE3>();
  SetAtomicAdd<int32_t>();
  put(pipe, z, 0, 1);
  SetAtomicNone();
}

KERNEL rotate(GM_ADDR z, GM_ADDR workspace, GM_ADDR counters, int barrier, int32_t absent) {
  TPipe pipe;
  const int64_t me = GetBlockIdx(), n = GetBlockNum();
  if (me == absent) return;
  for (int round = 0; round < 2; ++round) {
    put(pipe, workspace, round * n + me, me + round);
    if (barrier == 1) SyncAll();  // hard
    if (barrier == 2) SyncAll(global<int32_t>(counters), local<int32_t>(pipe, n * 32));
    relay(pipe, z, round * n + me, workspace, round * n + (me + n - 1) % n);
  }
}

KERNEL chain(GM_ADDR z, GM_ADDR flags, int32_t event) {
  TPipe pipe;
  auto scratch = local<int32_t>(pipe, 32);
  const int32_t me = GetBlockIdx();
  if (me + 1 == GetBlockNum()) {
    put(pipe, z, me, 5);
  } else {
    IBWait(global<int32_t>(flags), scratch, me + 1, event);
    relay(pipe, z, me, z, me + 1);
  }
  if (me > 0) IBSet(global<int32_t>(flags), scratch, me, 0);
}

KERNEL handover(GM_ADDR z, GM_ADDR workspace, uint16_t flag) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
  TPipe pipe;
  if ASCEND_IS_AIV {
    put(pipe, workspace, GetBlockIdx(), GetBlockIdx() + 1);
    CrossCoreSetFlag<2, PIPE_MTE3>(3);
  } else {
    CrossCoreWaitFlag(flag);
    auto halves = global<int32_t>(workspace)[GetBlockIdx() * 16];
    global<int32_t>(z).SetValue(GetBlockIdx() * 16, halves.GetValue(0) + halves.GetValue(8));
  }
  SyncAll<false>();
}

KERNEL peek(GM_ADDR z) {
  TPipe pipe;
  put(pipe, z, GetBlockIdx(), global<int32_t>(z).GetValue(0));  // peek
}

KERNEL agree(GM_ADDR z, bool to_the_end) {
  TPipe pipe;
  put(pipe, z, 0, 1);
  for (int i = 8; i < 16; ++i) global<int32_t>(z).SetValue(i, i);
  PipeBarrier<PIPE_MTE3>();
  if (!to_the_end && GetBlockIdx() == 1) put(pipe, z, 0, 2);
}

// One block copies a row of x, and the other stores over the first.
KERNEL clobber(GM_ADDR x, GM_ADDR z, int32_t reader, int32_t value, bool barrier) {
  TPipe pipe;
  if (GetBlockIdx() == reader) relay(pipe, z, 0, x, 0);
  if (barrier) SyncAll();
  if (GetBlockIdx() != reader) put(pipe, x, 0, value);
}

// Each block doubles its own `count` elements of x, having loaded `loaded`.
KERNEL padded(GM_ADDR x, uint32_t count, uint32_t loaded) {
  TPipe pipe;
  auto a = local<int32_t>(pipe);
  auto own = global<int32_t>(x)[GetBlockIdx() * count];
  DataCopy(a, own, loaded);
  after<HardEvent::MTE2_V>();
  Add(a, a, a, loaded);
  after<HardEvent::V_MTE3>();
  DataCopyPad(own, a, DataCopyExtParams{1, count * 4, 0, 0, 0});
}

KERNEL poll(GM_ADDR z, int32_t awaited) {
  TPipe pipe;
  if (GetBlockIdx() == 1) {
    put(pipe, z, 2, 9);
    PipeBarrier<PIPE_ALL>();
    global<int32_t>(z).SetValue(0, 1);
  } else {
    while (global<int32_t>(z).GetValue(0) != awaited) {
      DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(global<int32_t>(z));
    }
    relay(pipe, z, 3, z, 2);
  }
}
"""
)
VECTOR_CORES = 40
VECTOR_TIMEOUT, CUBE_TIMEOUT = 507034, 507014


@pytest.fixture(scope="module")
def kernels(build_kernels):
    return build_kernels(SOURCE)


def table(rows, width=8):
    return np.zeros((rows, width), np.int32)


@pytest.mark.parametrize(
    ("kind", "cubes", "vectors"),
    [
        ("untyped", [], [[2, 0, 0, 1], [2, 1, 0, 1]]),
        ("AIC_ONLY", [[2, 0, 0, 1], [2, 1, 0, 1]], []),
        ("MIX_AIC_1_1", [[2, 0, 0, 1], [2, 1, 0, 1]], [[2, 0, 0, 1], [2, 1, 0, 1]]),
        (
            "MIX_AIC_1_2",
            [[2, 0, 0, 1], [2, 1, 0, 1]],
            [[2, 0, 0, 2], [2, 1, 1, 2], [2, 2, 0, 2], [2, 3, 1, 2]],
        ),
    ],
)
def test_what_each_core_is_told(kernels, kind, cubes, vectors):
    run = kernels.launch(f"place_{kind}", 2, table(8, 16))
    rows = run.arrays[0][:, :4].tolist()
    assert [row for row in rows[:4] if row[0]] == cubes
    assert [row for row in rows[4:] if row[0]] == vectors
    assert run.findings == []


def test_surplus_blocks_run_in_later_rounds(kernels):
    run = kernels.launch("rows", 65535, table(65535), 1)
    assert run.arrays[0].all()
    assert run.findings == []


@pytest.mark.parametrize("block_dim", [0, 65536])
def test_a_block_dim_out_of_range_is_refused(kernels, block_dim):
    assert kernels.launch("rows", block_dim, table(1), 1).error == 107000


def test_two_blocks_may_not_write_the_same_bytes(kernels):
    run = kernels.launch("rows", 4, table(2), 2)
    assert (run.only.kind, run.only.line) == ("block-overlap", kernels.line_of("// put"))
    assert "bytes [0:32] of `z`, as does block 0's DataCopy" in run.only.message
    assert (run.only.block, run.only.error, run.error) == (1, True, 0)


@pytest.mark.parametrize(
    ("stride", "kinds"), [(16, []), (15, ["shared-cache-line"]), (0, ["block-overlap"])]
)
def test_scalars_of_two_blocks_need_lines_of_their_own(kernels, stride, kinds):
    assert kernels.launch("scalars", 2, table(4), stride).kinds == kinds


def test_atomics_need_a_barrier_after_the_zeroing(kernels):
    run = kernels.launch("zero_then_add", 5, table(1) + 99, True)
    assert (run.arrays[0].tolist(), run.findings) == ([[5] * 8], [])
    assert kernels.launch("zero_then_add", 5, table(1), False).kinds == ["block-overlap"]


def rotate(kernels, blocks, barrier, absent=-1, counters=0):
    arrays = table(2 * blocks), table(2 * blocks), table(blocks) + counters
    return kernels.launch("rotate", blocks, *arrays, barrier, absent)


@pytest.mark.parametrize("barrier", [1, 2], ids=["hardware", "software"])
@pytest.mark.parametrize("blocks", [1, 3, VECTOR_CORES])
def test_sync_all_shows_each_block_the_others_writes(kernels, blocks, barrier):
    run = rotate(kernels, blocks, barrier)
    expected = np.roll(np.arange(blocks), 1)
    assert run.arrays[0][:, 0].tolist() == [*expected, *(expected + 1)]
    assert (run.findings, run.error) == ([], 0)


def test_reading_another_blocks_write_needs_a_barrier(kernels):
    races = {(race.kind, race.line, race.block) for race in rotate(kernels, 3, 0).errors}
    read, write = kernels.line_of("// relay"), kernels.line_of("// put")
    assert races == {("block-race", read, 1), ("block-race", write, 2)}


def test_the_software_barrier_needs_a_zeroed_workspace(kernels):
    assert rotate(kernels, 3, 2, counters=-1).kinds == ["sync-workspace"]


@pytest.mark.parametrize(
    ("blocks", "absent", "text"),
    [(VECTOR_CORES + 1, -1, "blockDim is 41"), (4, 2, "3 wait and 1 have ended")],
)
def test_a_barrier_that_would_hang_fails_at_once(kernels, blocks, absent, text):
    run = rotate(kernels, blocks, 1, absent)
    assert (run.only.kind, run.only.line) == ("hang", kernels.line_of("// hard"))
    assert text in run.only.message
    assert run.error == VECTOR_TIMEOUT
    assert rotate(kernels, 4, 1).findings == []


def test_block_flags_order_a_chain_against_the_launch_order(kernels):
    run = kernels.launch("chain", 6, table(6), table(12), 0)
    assert (run.arrays[0] == 5).all()
    assert run.findings == []
    assert "block 1, event 1" in kernels.launch("chain", 6, table(6), table(12), 1).only.message


def test_a_cube_core_waits_for_both_its_vector_cores(kernels):
    run = kernels.launch("handover", 3, table(3, 16), table(6), 3)
    assert (run.arrays[0][:, 0].tolist(), run.findings) == ([3, 7, 11], [])


@pytest.mark.parametrize(("blocks", "flag"), [(3, 4), (21, 3)], ids=["other flag", "too many"])
def test_a_mixed_kernel_hangs_with_the_cube_code(kernels, blocks, flag):
    run = kernels.launch("handover", blocks, table(blocks, 16), table(2 * blocks), flag)
    assert (run.only.kind, run.error) == ("hang", CUBE_TIMEOUT)


def test_a_block_may_poll_for_a_later_one(kernels):
    run = kernels.launch("poll", 2, table(4), 1)
    assert (run.arrays[0][3].tolist(), run.findings) == ([9] * 8, [])


def test_a_scalar_read_of_another_blocks_write_is_a_race_unless_it_polls(kernels):
    race = kernels.launch("peek", 2, table(2)).only
    assert (race.kind, race.line, race.block) == ("block-race", kernels.line_of("// peek"), 1)


def test_polling_for_what_never_comes_is_a_hang(kernels):
    run = kernels.launch("poll", 2, table(4), 2)
    assert (run.only.kind, run.error) == ("hang", VECTOR_TIMEOUT)


def test_blocks_that_store_equal_bytes_get_a_warning_while_they_agree(kernels):
    run = kernels.launch("agree", 3, table(2), True)
    assert (set(run.kinds), run.errors) == ({"equal-overlap"}, [])
    assert [error.kind for error in kernels.launch("agree", 2, table(2), False).errors] == [
        "block-overlap"
    ]


@pytest.mark.parametrize(("reader", "line"), [(0, "// put"), (1, "// relay")])
def test_a_write_to_what_another_block_reads_is_a_race_in_either_order(kernels, reader, line):
    race = kernels.launch("clobber", 2, table(1), table(1), reader, 5, False).only
    assert (race.kind, race.error, race.line) == ("block-race", True, kernels.line_of(line))
    assert "bytes [0:32] of `x`" in race.message
    assert kernels.launch("clobber", 2, table(1), table(1), reader, 5, True).findings == []


def test_storing_what_was_there_spoils_no_earlier_read(kernels):
    assert kernels.launch("clobber", 2, table(1), table(1), 0, 0, False).findings == []


@pytest.mark.parametrize(
    ("count", "loaded", "kinds"),
    [(8, 8, []), (5, 8, ["possible-block-race"]), (8, 64, ["possible-block-race"])],
)
def test_a_padded_read_of_a_neighbours_part_is_no_error(kernels, count, loaded, kinds):
    run = kernels.launch("padded", 4, table(16) + 1, count, loaded)
    assert (run.kinds, run.errors) == (kinds, [])
