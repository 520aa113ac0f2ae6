"""Runs a few lines of Ascend C on three local tensors: the sources a and b, and the result d."""

from dataclasses import dataclass

import numpy as np

BYTES = 8192
C_TYPES = {
    "float16": "half",
    "float32": "float",
    **{name: f"{name}_t" for name in ("int8", "uint8", "int16", "uint16", "int32", "uint32")},
    "int64": "int64_t",
}
FRAME = """
using Body = void (*)(sim::Local, sim::Local, sim::Local, sim::Local, int);
%(bodies)s
KERNEL run(GM_ADDR a, GM_ADDR b, GM_ADDR d, uint32_t na, uint32_t nb, uint32_t nd, uint32_t stored,
           int which, int n) {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffers[4];
  LocalTensor<uint8_t> local[4];
  GlobalTensor<uint8_t> global[3];
  uint8_t* pointers[] = {a, b, d};
  const uint32_t sizes[] = {na, nb, nd};
  for (int i = 0; i < 4; ++i) {
    pipe.InitBuffer(buffers[i], %(bytes)d);
    local[i] = buffers[i].Get<uint8_t>();
    if (i == 3) break;
    global[i].SetGlobalBuffer(pointers[i]);
    for (uint32_t j = sizes[i] / 32 * 32; j < sizes[i]; ++j) local[i].SetValue(j, pointers[i][j]);
    DataCopy(local[i], global[i], sizes[i] / 32 * 32);
  }
  PipeBarrier<PIPE_ALL>();
  const Body bodies[] = {%(names)s};
  bodies[which](local[0], local[1], local[2], local[3], n);
  PipeBarrier<PIPE_ALL>();
  DataCopyPad(global[2], local[2], DataCopyExtParams{1, stored, 0, 0, 0});
}
"""


@dataclass(frozen=True)
class Snippet:
    """`t` is a spare tensor like a, and `n` an int that the test gives. T is the type of a."""

    code: str
    a: str = "float"
    d: str = ""
    b: str = ""

    def function(self, name):
        types = {"a": self.a, "b": self.b or self.a, "d": self.d or self.a, "t": self.a}
        parameters = ", ".join(f"sim::Local {tensor}_" for tensor in types)
        tensors = "".join(f"LocalTensor<{kind}> {name}({name}_); " for name, kind in types.items())
        alias = f"using T [[maybe_unused]] = {self.a};"
        return f"__aicore__ void {name}({parameters}, int n) {{ {alias} {tensors}{self.code}; }}"


def source_of(snippets):
    names = [f"body{number}" for number in range(len(snippets))]
    bodies = "\n".join(map(Snippet.function, snippets, names))
    return FRAME % {"bodies": bodies, "names": ", ".join(names), "bytes": BYTES}


class Snippets:
    def __init__(self, build_kernels, snippets):
        self._names = list(snippets)
        self.kernels = build_kernels(source_of(list(snippets.values())))

    def launch(self, name, a, b=None, d=None, n=0, fresh=False):
        """d starts as given or, if `fresh`, never written; all of it is stored."""
        b = a if b is None else b
        d = np.zeros_like(a) if d is None else d
        sizes = a.nbytes, b.nbytes, 0 if fresh else d.nbytes, d.nbytes
        return self.kernels.launch("run", 1, a, b, d, *sizes, self._names.index(name), n)

    def __call__(self, *arguments, **options):
        run = self.launch(*arguments, **options)
        assert run.findings == []
        return run.arrays[2]


def values(dtype, size, seed=0):
    """Both signs; integers over their whole range."""
    random = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return random.integers(limits.min, limits.max, size, dtype, endpoint=True)
    return (2 * random.standard_normal(size)).astype(dtype)


def places(dtype, lanes, repeats, block_stride=1, repeat_stride=8):
    """The elements that the given lanes of each repeat stand for, as a (repeats, lanes) array."""
    per_block, lanes = 32 // np.dtype(dtype).itemsize, np.asarray(lanes)
    blocks = np.arange(repeats)[:, None] * repeat_stride + lanes // per_block * block_stride
    return blocks * per_block + lanes % per_block
