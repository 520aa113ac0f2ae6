"""Runs a high-level API as a project does: the host makes its tiling, and a kernel calls it."""

import ctypes
import subprocess
from dataclasses import dataclass

import numpy as np

from opharness import simulator
from opharness.cache import tools
from tests.simulator.kernels import Kernels

BYTES = 16384
SLOTS = "abcdefgh"
PLAN = "struct Plan { uint32_t least, most, tiling[32]; };"
KERNEL = """
%(plan)s
using Slots = const LocalTensor<uint8_t> (&)[8];
%(bodies)s
static __aicore__ void choose(int which, Slots slots, LocalTensor<uint8_t> t, Plan& plan, int n) {
  switch (which) { %(choices)s }
}
KERNEL run(GM_ADDR memory, GM_ADDR sizes, GM_ADDR planned, uint32_t room, int which, int n) {
  Plan plan;
  for (int i = 0; i < 32; ++i) plan.tiling[i] = reinterpret_cast<Plan*>(planned)->tiling[i];
  const auto* bytes = reinterpret_cast<uint32_t*>(sizes);
  GlobalTensor<uint8_t> global;
  global.SetGlobalBuffer(memory);
  TPipe pipe;
  TBuf<> buffers[9];
  LocalTensor<uint8_t> slots[8];
  for (int i = 0; i < 8; ++i) {
    pipe.InitBuffer(buffers[i], %(bytes)d);
    slots[i] = buffers[i].Get<uint8_t>();
    DataCopy(slots[i], global[i * %(bytes)d], (bytes[i] + 31) / 32 * 32);
    slots[i].SetSize(bytes[i]);
  }
  pipe.InitBuffer(buffers[8], room);
  PipeBarrier<PIPE_ALL>();
  choose(which, slots, buffers[8].Get<uint8_t>(), plan, n);
  PipeBarrier<PIPE_ALL>();
  for (int i = 0; i < 8; ++i) {
    if (bytes[8 + i] == 0) continue;
    DataCopyPad(global[i * %(bytes)d], slots[i], DataCopyExtParams{1, bytes[8 + i], 0, 0, 0});
  }
}
"""
HOST = """
#include "ascendc/half.h"
#include "tiling/tiling_api.h"
using namespace AscendC;
%(plan)s
static ge::Shape shape(std::vector<int64_t> dims) { return ge::Shape(dims); }
extern "C" void make_plan(int which, Plan& plan) {
  auto& [least, most, words] = plan;
  [[maybe_unused]] auto& platform = *platform_ascendc::PlatformAscendCManager::GetInstance();
  switch (which) { %(plans)s }
}
"""


@dataclass(frozen=True)
class Call:
    """The kernel has the tensors a to h, the buffer t, `tiling` and the test's int n. The host
    sets `least` and `most`, and fills `tiling`. T is the first of `types`, and so is every tensor
    past their end. `stored` names the tensors that are copied out."""

    kernel: str
    host: str = ""
    types: str = "float"
    tiling: str = "SoftMaxTiling"
    stored: str = "d"

    def body(self, number):
        types = self.types.split()
        tensors = "".join(
            f"[[maybe_unused]] auto {name} = slots[{i}].ReinterpretCast<{kind}>(); "
            for i, (name, kind) in enumerate(zip(SLOTS, types + types[:1] * 8, strict=False))
        )
        return (
            f"static __aicore__ void body{number}"
            f"(Slots slots, LocalTensor<uint8_t> t, Plan& plan, int n) {{ "
            f"using T [[maybe_unused]] = {types[0]}; {tensors}"
            f"[[maybe_unused]] auto& tiling = *reinterpret_cast<{self.tiling}*>(&plan.tiling[0]); "
            f"{self.kernel}; }}"
        )

    def plan(self, number):
        return (
            f"case {number}: {{ using T [[maybe_unused]] = {self.types.split()[0]}; "
            f"optiling::{self.tiling} tiling; {self.host}; "
            "tiling.SaveToBuffer(words, sizeof words); break; }"
        )


class Calls:
    def __init__(self, folder, calls, *flags):
        self._calls, numbered = calls, list(enumerate(calls.values()))
        parts = {
            "plan": PLAN,
            "bytes": BYTES,
            "bodies": "\n".join(call.body(i) for i, call in numbered),
            "choices": "".join(
                f"case {i}: return body{i}(slots, t, plan, n);" for i, _ in numbered
            ),
            "plans": "\n".join(call.plan(i) for i, call in numbered),
        }
        self.kernels = Kernels(KERNEL % parts, folder, flags)
        (folder / "host.cpp").write_text(HOST % parts)
        home, host = simulator.toolkit(), folder / "host.so"
        libraries = [f"-L{home}/lib64", f"-Wl,-rpath,{home}/lib64", "-ltiling_api"]
        options = ["-std=c++17", "-shared", "-fPIC", f"-I{home}/include", f"-o{host}"]
        subprocess.run([*tools.compiler(), *options, folder / "host.cpp", *libraries], check=True)
        self._host = ctypes.CDLL(str(host))

    def plan(self, name):
        words = np.zeros(34, "uint32")
        number = list(self._calls).index(name)
        self._host.make_plan(number, ctypes.c_void_p(words.ctypes.data))
        return words

    def sizes(self, name):
        """The least and the most bytes of temporary buffer."""
        return tuple(self.plan(name)[:2].tolist())

    def launch(self, name, room=None, n=0, **tensors):
        """Returns the run and the stored tensors. The buffer is the least, by default."""
        plan, stored = self.plan(name), self._calls[name].stored
        memory, sizes = np.zeros((8, BYTES), "uint8"), np.zeros((2, 8), "uint32")
        for slot, array in tensors.items():
            i = SLOTS.index(slot)
            memory[i, : array.nbytes] = np.frombuffer(array.tobytes(), "uint8")
            sizes[:, i] = array.nbytes, array.nbytes * (slot in stored)
        room = int(plan[0]) if room is None else room
        number = list(self._calls).index(name)
        run = self.kernels.launch("run", 1, memory, sizes, plan, room, number, n)
        rows = {slot: run.arrays[0][SLOTS.index(slot)] for slot in stored}
        likes = [(rows[slot], tensors[slot]) for slot in stored]
        return run, [row[: like.nbytes].view(like.dtype).reshape(like.shape) for row, like in likes]

    def kinds(self, name, **arguments):
        return self.launch(name, **arguments)[0].kinds

    def __call__(self, name, **arguments):
        run, results = self.launch(name, **arguments)
        assert run.findings == []
        return results if len(results) > 1 else results[0]

    def assert_needs_its_least(self, name, **arguments):
        least, _ = self.sizes(name)
        assert "tmp-too-small" in self.kinds(name, room=(least - 1) // 32 * 32, **arguments)


def normal(shape, dtype="float32", seed=0):
    return (2 * np.random.default_rng(seed).standard_normal(shape)).astype(dtype)


def zeros(shape, dtype="float32"):
    return np.zeros(shape, dtype)


def assert_close(actual, expected):
    """To the rounding of the result's type, and a few roundings of float."""
    tolerance = 1e-3 if actual.dtype == np.float16 else 2e-5
    expected = np.broadcast_to(expected, actual.shape)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance / 8)


def to_bfloat(array):
    bits = np.asarray(array, "float32").view("uint32")
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("uint16")


def from_bfloat(bits):
    return (bits.astype("uint32") << 16).view("float32")
