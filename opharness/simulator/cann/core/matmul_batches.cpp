// Batches of products: where each matrix of a layout lies.
#include <algorithm>
#include <cinttypes>
#include <utility>

#include "core.h"
#include "matmul_parts.h"

namespace sim {
namespace {

constexpr int64_t kL1Bytes = AscendC::TOTAL_L1_SIZE;

// One of A, B and C: the tiling's five axes for it, and the rows and columns of one matrix.
struct Layout {
  const MatrixKind& kind;
  int64_t b, s, n, g, d;
  int64_t rows, columns;

  bool interleaved() const {
    return kind.layout == LayoutMode::BSNGD || kind.layout == LayoutMode::SBNGD;
  }
  int64_t padded(int64_t count) const {
    return kind.format == CubeFormat::ND ? count : round_up(count, strip_width(kind));
  }
  int64_t pitch() const {
    if (kind.format == CubeFormat::NZ) return round_up(rows, kFractal);
    return interleaved() ? (kind.layout == LayoutMode::SBNGD ? b : 1) * n * g * padded(d) : columns;
  }
  int64_t stride() const {
    if (interleaved()) return padded(d);
    return (kind.format == CubeFormat::NZ ? pitch() : rows) * padded(columns);
  }

  // Matrix `index` of round `loop`, where a round has `count` of them.
  Matrix at(Matrix matrix, int64_t loop, int64_t count, int64_t index, int64_t given_stride) const {
    int64_t before = loop * count;
    if (kind.layout == LayoutMode::BSNGD && before > 0) {
      before = before / (n * g) * s * n * g + before % (n * g);
    }
    matrix.first = before * stride() + index * (given_stride > 0 ? given_stride : stride());
    matrix.pitch = pitch();
    return matrix;
  }
};

}  // namespace

void Multiplier::check_batches(const Instruction& call, const Output& out,
                               const Batches& batches) const {
  const TCubeTiling& t = tiling_;
  if (!out.c.is_set()) call.fault("matmul-misuse", "call SetWorkspace first", "has no workspace");
  if (std::min(batches.a, batches.b) < 1 ||
      std::max(batches.a, batches.b) % std::min(batches.a, batches.b) != 0) {
    call.fault("matmul-misuse", "one count must divide the other",
               "is given %" PRId64 " matrices of A and %" PRId64 " of B", batches.a, batches.b);
  }
  if (std::min({t.ALayoutInfoB, t.ALayoutInfoN, t.ALayoutInfoG, t.BLayoutInfoB, t.BLayoutInfoN,
                t.BLayoutInfoG, t.CLayoutInfoB, t.CLayoutInfoN, t.CLayoutInfoG}) < 1) {
    call.fault("matmul-tiling",
               "call SetALayout, SetBLayout and SetCLayout, or SetBatchInfoForNormal",
               "has a tiling with no layouts");
  }
  const int64_t bytes = (batches.a * round_up(t.singleCoreM, kFractal) +
                         batches.b * round_up(t.singleCoreN, kFractal)) *
                        round_up(t.singleCoreK * kind_.a.bits / 8, 32);
  const bool normal = kind_.a.layout == LayoutMode::NORMAL;
  if (bytes > kL1Bytes && (!normal || config().batchMode == BatchMode::BATCH_LESS_THAN_L1)) {
    call.error("matmul-tiling", "take fewer matrices at a time, or choose another BatchMode",
               "needs %" PRId64 " bytes of L1 for its batch, and L1 has %" PRId64, bytes, kL1Bytes);
  }
  const char* lack = nullptr;
  if (batches.partial_sum) lack = "a batch with enPartialSum";
  if (out.sequential && tile_count() > 1) lack = "a batch of many tiles with enSequentialWrite";
  if (kind_.c.format == CubeFormat::NZ && kind_.c.bits != 16) lack = "a batch to this NZ type";
  if (!normal && (t.ALayoutInfoB != t.BLayoutInfoB || t.ALayoutInfoN != t.BLayoutInfoN ||
                  t.CLayoutInfoB != t.ALayoutInfoB || t.CLayoutInfoN != t.ALayoutInfoN ||
                  t.CLayoutInfoG != std::max(t.ALayoutInfoG, t.BLayoutInfoG))) {
    lack = "a batch that reduces, or broadcasts along B or N";
  }
  if (lack != nullptr) opharness_sim_lacks(lack, call.site.file, call.site.line);
}

void Multiplier::iterate_batches(const char* name, Output out, const Batches& batches, bool sync,
                                 Site site) {
  const TCubeTiling& t = tiling_;
  const int64_t m = t.singleCoreM, n = t.singleCoreN, k = t.singleCoreK;
  const Matrix a = a_, b = b_, bias = bias_, c = out.c;
  // clang-format off
  const Layout of_a{kind_.a, t.ALayoutInfoB, t.ALayoutInfoS, t.ALayoutInfoN, t.ALayoutInfoG,
                    t.ALayoutInfoD, a.transposed ? k : m, a.transposed ? m : k};
  const Layout of_b{kind_.b, t.BLayoutInfoB, t.BLayoutInfoS, t.BLayoutInfoN, t.BLayoutInfoG,
                    t.BLayoutInfoD, b.transposed ? n : k, b.transposed ? k : n};
  const Layout of_c{kind_.c, t.CLayoutInfoB, t.CLayoutInfoS1, t.CLayoutInfoN, t.CLayoutInfoG,
                    t.CLayoutInfoS2, m, n};
  // clang-format on
  post_request(true);
  {
    const Instruction call(name, PIPE_M, site);
    a_.pitch = of_a.pitch();
    b_.pitch = of_b.pitch();
    check(call);
    check_batches(call, out, batches);
  }
  const int64_t count = std::max(batches.a, batches.b);
  for (int64_t loop = 0; loop < batches.loops; ++loop) {
    for (int64_t i = 0; i < count; ++i) {
      a_ = of_a.at(a, loop, batches.a, i * batches.a / count, batches.a_stride);
      b_ = of_b.at(b, loop, batches.b, i * batches.b / count, batches.b_stride);
      out.c = of_c.at(c, loop, count, i, 0);
      bias_.first = config().isBiasBatch ? (loop * count + i) * n : 0;
      write_all(name, out, site);
    }
  }
  a_ = a, b_ = b, bias_ = bias;
  if (sync || c.global == nullptr) deliver(name, c, site);
}

}  // namespace sim
