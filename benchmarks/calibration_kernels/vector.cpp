// Double-buffered kernels for calibration.py. All share one loop over tiles.
constexpr uint32_t LANES = 64;  // floats in a repeat
constexpr uint32_t MOST_ROWS = 64;
constexpr float EPSILON = 1e-6f;

// The inputs are `rows` rows of `width` elements, `pitch` apart. The outputs are packed.
struct Tiling {
  uint32_t dtype, rows, width, pitch, tileRows, tileWidth;
};

struct Tile {
  uint32_t rows, width, pitch, count;
};

template <typename T>
__aicore__ GlobalTensor<T> At(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

template <typename T>
__aicore__ LocalTensor<T> Buffer(TPipe& pipe, uint32_t count) {
  TBuf<> buffer;
  pipe.InitBuffer(buffer, count * sizeof(T));
  return buffer.Get<T>();
}

template <typename T>
__aicore__ uint32_t Padded(uint32_t count) {
  return (count * sizeof(T) + 31) / 32 * 32 / sizeof(T);
}

template <typename T>
__aicore__ void Load(LocalTensor<T> to, GlobalTensor<T> from, Tile tile, uint32_t pitch) {
  const uint32_t bytes = tile.width * sizeof(T), gap = (pitch - tile.width) * sizeof(T);
  DataCopyPad(to, from, DataCopyExtParams(tile.rows, bytes, gap, 0, 0), {false, 0, 0, 0});
}

// Calls compute(y, x, tile) on each of this core's tiles, cast from T to Wide and back.
template <typename T, typename Wide, int INS, int OUTS, typename Compute>
__aicore__ void Stream(TPipe& pipe, const Tiling& t, GM_ADDR const (&from)[INS],
                       GM_ADDR const (&to)[OUTS], Compute compute) {
  constexpr bool CASTS = !IsSameType<T, Wide>::value;
  const uint32_t room = t.tileRows * Padded<T>(t.tileWidth);
  TQue<TPosition::VECIN, 1> inQueue;
  TQue<TPosition::VECOUT, 1> outQueue;
  pipe.InitBuffer(inQueue, 2, INS * room * sizeof(T));
  pipe.InitBuffer(outQueue, 2, OUTS * room * sizeof(T));
  LocalTensor<Wide> wide, x[INS], y[OUTS];
  if constexpr (CASTS) wide = Buffer<Wide>(pipe, (INS + OUTS) * room);

  const uint32_t across = (t.width + t.tileWidth - 1) / t.tileWidth;
  const uint32_t tiles = (t.rows + t.tileRows - 1) / t.tileRows * across;
  const auto locate = [&](uint32_t index, uint64_t pitch, Tile& tile) {
    const uint32_t row = index / across * t.tileRows, column = index % across * t.tileWidth;
    tile.rows = t.rows - row < t.tileRows ? t.rows - row : t.tileRows;
    tile.width = t.width - column < t.tileWidth ? t.width - column : t.tileWidth;
    tile.pitch = Padded<T>(tile.width);
    tile.count = tile.rows * tile.pitch;
    return row * pitch + column;
  };
  // A tile is fetched a turn ahead, since `compute` may make the scalar pipe wait.
  const auto fetch = [&](uint32_t index) {
    if (index >= tiles) return;
    Tile tile;
    const uint64_t offset = locate(index, t.pitch, tile);
    LocalTensor<T> in = inQueue.AllocTensor<T>();
    for (int i = 0; i < INS; ++i) Load(in[i * room], At<T>(from[i])[offset], tile, t.pitch);
    inQueue.EnQue(in);
  };

  fetch(GetBlockIdx());
  for (uint32_t index = GetBlockIdx(); index < tiles; index += GetBlockNum()) {
    Tile tile;
    const uint64_t offset = locate(index, t.width, tile);
    LocalTensor<T> in = inQueue.DeQue<T>(), out = outQueue.AllocTensor<T>();
    fetch(index + GetBlockNum());
    if constexpr (CASTS) {
      for (int i = 0; i < INS; ++i) {
        Cast(x[i] = wide[i * room], in[i * room], RoundMode::CAST_NONE, tile.count);
      }
      for (int i = 0; i < OUTS; ++i) y[i] = wide[(INS + i) * room];
      compute(y, x, tile);
      for (int i = 0; i < OUTS; ++i) Cast(out[i * room], y[i], RoundMode::CAST_RINT, tile.count);
    } else {
      for (int i = 0; i < INS; ++i) x[i] = in[i * room];
      for (int i = 0; i < OUTS; ++i) y[i] = out[i * room];
      compute(y, x, tile);
    }
    inQueue.FreeTensor(in);
    outQueue.EnQue(out);
    out = outQueue.DeQue<T>();
    const uint32_t bytes = tile.width * sizeof(T), gap = (t.width - tile.width) * sizeof(T);
    for (int i = 0; i < OUTS; ++i) {
      DataCopyPad(At<T>(to[i])[offset], out[i * room],
                  DataCopyExtParams(tile.rows, bytes, 0, gap, 0));
    }
    outQueue.FreeTensor(out);
  }
}

// How an operand of a row-wise instruction steps, in floats: to the next row, and along one.
struct View {
  LocalTensor<float> tensor;
  uint32_t down, along;
  uint8_t blockStride = 1;
};

// Applies `op` to every element of a tile, by rows or by columns, whichever takes fewer calls.
template <typename Op>
__aicore__ void Sweep(Tile tile, View y, View a, View b, Op op) {
  const uint32_t whole = tile.width / LANES, tail = tile.width % LANES;
  const auto call = [&](uint32_t row, uint32_t column, uint32_t mask, uint32_t repeats, bool down) {
    const auto at = [&](View v) { return v.tensor[row * v.down + column * v.along]; };
    const auto step = [&](View v) { return uint8_t((down ? v.down : v.along) / 8); };
    op(at(y), at(a), at(b), uint64_t{mask}, uint8_t(repeats),
       BinaryRepeatParams(1, a.blockStride, b.blockStride, step(y), step(a), step(b)));
  };
  if (tile.rows > whole) {
    for (uint32_t column = 0; column < whole; ++column) call(0, column, LANES, tile.rows, true);
    if (tail > 0) call(0, whole, tail, tile.rows, true);
    return;
  }
  for (uint32_t row = 0; row < tile.rows; ++row) {
    call(row, 0, LANES, whole, false);
    if (tail > 0) call(row, whole, tail, 1, false);
  }
}

#define OP(name) [](auto... arguments) { name(arguments...); }

// A figure for each row of a tile. It stays on the vector unit.
struct PerRow {
  __aicore__ explicit PerRow(TPipe& pipe)
      : lanes(Buffer<float>(pipe, MOST_ROWS * LANES)),
        values(Buffer<float>(pipe, MOST_ROWS)),
        blocks(Buffer<float>(pipe, MOST_ROWS * 8)) {
    Duplicate(values, 1.0f, MOST_ROWS);
  }

  template <typename Op>
  __aicore__ void Fold(Tile tile, LocalTensor<float> x, float start, Op op) {
    Duplicate(lanes, start, tile.rows * LANES);
    Sweep(tile, {lanes, LANES, 0}, {x, tile.pitch, LANES}, {lanes, LANES, 0}, op);
  }
  __aicore__ void Sum(Tile tile, LocalTensor<float> x) {
    Fold(tile, x, 0, OP(Add));
    WholeReduceSum(values, lanes, LANES, tile.rows, 1, 1, 8);
  }
  __aicore__ void Largest(Tile tile, LocalTensor<float> x) {
    Fold(tile, x, -3e38f, OP(Max));
    WholeReduceMax(values, lanes, LANES, tile.rows, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
  }
  template <typename Op>
  __aicore__ void Apply(Tile tile, LocalTensor<float> y, LocalTensor<float> x, Op op) {
    Brcb(blocks, values, (tile.rows + 7) / 8, {1, 8});
    Sweep(tile, {y, tile.pitch, LANES}, {x, tile.pitch, LANES}, {blocks, 8, 0, 0}, op);
  }

  LocalTensor<float> lanes, values, blocks;
};

// y = x / (1 + exp(scale * z))
__aicore__ void Gate(LocalTensor<float> y, LocalTensor<float> x, LocalTensor<float> z, float scale,
                     uint32_t n) {
  Muls(y, z, scale, n);
  Exp(y, y, n);
  Adds(y, y, 1.0f, n);
  Div(y, x, y, n);
}

// Defines a kernel whose body has the type `T`, the tiling `t` and a `pipe`.
#define TYPED(name, parameters, ...)                                     \
  template <typename T>                                                  \
  __aicore__ void name##_of(TPipe& pipe, const Tiling& t, __VA_ARGS__);  \
  KERNEL name(__VA_ARGS__, Tiling t) {                                   \
    TPipe pipe;                                                          \
    if (t.dtype == 0) name##_of<float>(pipe, t, SPREAD parameters);      \
    if (t.dtype == 1) name##_of<half>(pipe, t, SPREAD parameters);       \
    if (t.dtype == 2) name##_of<bfloat16_t>(pipe, t, SPREAD parameters); \
  }                                                                      \
  template <typename T>                                                  \
  __aicore__ void name##_of(TPipe& pipe, const Tiling& t, __VA_ARGS__)
#define SPREAD(...) __VA_ARGS__

TYPED(sigmoid, (in, out), GM_ADDR in, GM_ADDR out) {
  Stream<T, float>(pipe, t, {in}, {out}, [](auto* y, auto* x, Tile tile) {
    Muls(y[0], x[0], -1.0f, tile.count);
    Exp(y[0], y[0], tile.count);
    Adds(y[0], y[0], 1.0f, tile.count);
    Duplicate(x[0], 1.0f, tile.count);
    Div(y[0], x[0], y[0], tile.count);
  });
}

TYPED(maximum, (a, b, out), GM_ADDR a, GM_ADDR b, GM_ADDR out) {
  using Wide = std::conditional_t<IsSameType<T, half>::value, half, float>;
  Stream<T, Wide>(pipe, t, {a, b}, {out},
                  [](auto* y, auto* x, Tile tile) { Max(y[0], x[0], x[1], tile.count); });
}

TYPED(scaled_exp, (in, out), GM_ADDR in, GM_ADDR out) {
  Stream<T, float>(pipe, t, {in}, {out}, [](auto* y, auto* x, Tile tile) {
    Muls(y[0], x[0], 0.5f, tile.count);
    Exp(y[0], y[0], tile.count);
  });
}

TYPED(swi_glu, (in, out), GM_ADDR in, GM_ADDR out) {
  Stream<T, float>(pipe, t, {in, in + uint64_t{t.width} * sizeof(T)}, {out},
                   [](auto* y, auto* x, Tile tile) {
                     Gate(y[0], x[0], x[0], -1, tile.count);
                     Mul(y[0], y[0], x[1], tile.count);
                   });
}

// The first step. Like the op that cann-bench times, it also writes both moments.
TYPED(adam_w, (w, g, m, v, newW, newM, newV), GM_ADDR w, GM_ADDR g, GM_ADDR m, GM_ADDR v,
      GM_ADDR newW, GM_ADDR newM, GM_ADDR newV) {
  Stream<T, float>(pipe, t, {w, g, m, v}, {newW, newM, newV}, [](auto* y, auto* x, Tile tile) {
    const uint32_t n = tile.count;
    Muls(y[1], x[2], 0.9f, n);
    Axpy(y[1], x[1], 0.1f, n);
    Mul(x[1], x[1], x[1], n);
    Muls(y[2], x[3], 0.99f, n);
    Axpy(y[2], x[1], 0.01f, n);
    Muls(x[3], y[2], 100.0f, n);
    Sqrt(x[3], x[3], n);
    Adds(x[3], x[3], EPSILON, n);
    Div(x[3], y[1], x[3], n);
    Muls(y[0], x[0], 0.999f, n);
    Axpy(y[0], x[3], -0.1f, n);
  });
}

// The tanh form, as x * sigmoid(2u).
TYPED(gelu, (in, out), GM_ADDR in, GM_ADDR out) {
  Stream<T, float>(pipe, t, {in}, {out}, [](auto* y, auto* x, Tile tile) {
    Mul(y[0], x[0], x[0], tile.count);
    Adds(y[0], y[0], 1 / 0.044715f, tile.count);
    Mul(y[0], y[0], x[0], tile.count);
    Gate(y[0], x[0], y[0], -1.5957691f * 0.044715f, tile.count);
  });
}

TYPED(mish, (in, out), GM_ADDR in, GM_ADDR out) {
  const LocalTensor<float> below = Buffer<float>(pipe, Padded<T>(t.tileWidth));
  // tanh(softplus(x)) = p / (p + 2), where p = e^x (e^x + 2).
  Stream<T, float>(pipe, t, {in}, {out}, [&](auto* y, auto* x, Tile tile) {
    Mins(y[0], x[0], 20.0f, tile.count);
    Exp(y[0], y[0], tile.count);
    Adds(below, y[0], 2.0f, tile.count);
    Mul(y[0], y[0], below, tile.count);
    Adds(below, y[0], 2.0f, tile.count);
    Div(y[0], y[0], below, tile.count);
    Mul(y[0], y[0], x[0], tile.count);
  });
}

TYPED(softmax, (in, out), GM_ADDR in, GM_ADDR out) {
  PerRow row(pipe);
  Stream<T, float>(pipe, t, {in}, {out}, [&](auto* y, auto* x, Tile tile) {
    row.Largest(tile, x[0]);
    row.Apply(tile, x[0], x[0], OP(Sub));
    Exp(y[0], x[0], tile.count);
    row.Sum(tile, y[0]);
    row.Apply(tile, y[0], y[0], OP(Div));
  });
}

TYPED(rms_norm, (in, weight, out), GM_ADDR in, GM_ADDR weight, GM_ADDR out) {
  PerRow row(pipe);

  const LocalTensor<float> gamma = Buffer<float>(pipe, Padded<T>(t.width));
  const LocalTensor<T> given =
      sizeof(T) == 4 ? gamma.ReinterpretCast<T>() : row.lanes.ReinterpretCast<T>();
  Load(given, At<T>(weight), {1, t.width, 0, 0}, t.width);
  PipeBarrier<PIPE_ALL>();
  if constexpr (sizeof(T) == 2) Cast(gamma, given, RoundMode::CAST_NONE, t.width);
  Stream<T, float>(pipe, t, {in}, {out}, [&](auto* y, auto* x, Tile tile) {
    Mul(y[0], x[0], x[0], tile.count);
    row.Sum(tile, y[0]);
    Muls(row.values, row.values, 1.0f / static_cast<int32_t>(t.width), tile.rows);
    Adds(row.values, row.values, EPSILON, tile.rows);
    Sqrt(row.values, row.values, tile.rows);
    row.Apply(tile, y[0], x[0], OP(Div));
    const View all{y[0], tile.pitch, LANES};
    Sweep(tile, all, all, {gamma, 0, LANES}, OP(Mul));
  });
}

// Not tuned: its tile and its number of buffers are those of a step in CANN's guide to tuning.
KERNEL plain_add(GM_ADDR a, GM_ADDR b, GM_ADDR out, uint32_t size, uint32_t tile, uint8_t buffers) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> inQueue;
  TQue<TPosition::VECOUT, 1> outQueue;
  pipe.InitBuffer(inQueue, buffers, 2 * tile * sizeof(half));
  pipe.InitBuffer(outQueue, buffers, tile * sizeof(half));
  for (uint64_t at = GetBlockIdx() * tile; at < size; at += GetBlockNum() * tile) {
    LocalTensor<half> x = inQueue.AllocTensor<half>();
    DataCopy(x, At<half>(a)[at], tile);
    DataCopy(x[tile], At<half>(b)[at], tile);
    inQueue.EnQue(x);
    x = inQueue.DeQue<half>();
    LocalTensor<half> y = outQueue.AllocTensor<half>();
    Add(y, x, x[tile], tile);
    inQueue.FreeTensor(x);
    outQueue.EnQue(y);
    y = outQueue.DeQue<half>();
    DataCopy(At<half>(out)[at], y, tile);
    outQueue.FreeTensor(y);
  }
}
