#include "ascendc/high_level/softmax.h"

#include "call.h"

namespace sim::library {
namespace {

using AscendC::SoftMaxShapeInfo;

constexpr double kCycles = 10;  // for one repeat

SoftMaxShapeInfo shape_of(const Tensor& src, SoftMaxShapeInfo given) {
  if (given.srcM != 0 && given.srcK != 0) return given;
  const AscendC::ShapeInfo info = src.GetShapeInfo();
  const auto as_matrix = [](const uint32_t* sizes, int dims, uint32_t& rows, uint32_t& width) {
    rows = 1;
    for (int dim = 0; dim + 1 < dims; ++dim) rows *= sizes[dim];
    width = dims > 0 ? sizes[dims - 1] : 0;
  };
  as_matrix(info.shape, info.shapeDim, given.srcM, given.srcK);
  as_matrix(info.originalShape, info.originalShapeDim, given.oriSrcM, given.oriSrcK);
  return given;
}

// A call on `rows` rows. The padding after a row's `width` is computed on, but not reduced.
class RowCall : public Call {
 public:
  // A card follows a tiling that is of this shape, or that it is told to `trust`. Otherwise it
  // takes as many rows at once as the temporary buffer has room for.
  RowCall(const Caller& caller, const Tensor& src, const SoftmaxShape& shape, bool trust = false,
          InPlace in_place = kAllowed)
      : Call(caller, in_place), src_(src), tiling_(shape.tiling) {
    const SoftMaxShapeInfo info = shape_of(src, shape.info);
    tiled_ = trust || (info.srcM == tiling_.srcM && info.srcK == tiling_.srcK);
    rows = trust ? tiling_.srcM : info.srcM;
    pitch = trust ? tiling_.srcK : info.srcK;
    original_rows = tiled_ ? rows : info.oriSrcM;
    width = shape.config.oriSrcM != 0 && shape.config.oriSrcK != 0 ? shape.config.oriSrcK
            : shape.basic                                          ? pitch
                                                                   : info.oriSrcK;
    const bool sound =
        require(info.srcK != 0, "a SoftMaxShapeInfo, or a source with a ShapeInfo") &&
        require_tiling(!tiled_ || tiling_.splitM != 0) && require_rows(src, pitch, width) &&
        require(!shape.basic || pitch % 64 == 0,
                "rows of 64 elements or a multiple, with isBasicBlock");
    if (!sound) rows = original_rows = 0;
  }

  Reals row(const Tensor& tensor, size_t index) { return load(tensor, index * pitch, pitch); }

  // One number for each row. A card takes it from every lane of the row's block in turn.
  Real get(const Tensor& tensor, size_t index) {
    const Reals block = load(tensor, index * lanes(tensor), lanes(tensor));
    const Real most = max_of(block, block.size());
    const bool same = std::all_of(block.begin(), block.end(),
                                  [&](Real lane) { return !(lane.value < most.value); });
    require(same || most.taint != 0, "each row's sum and maximum to fill a 32-byte block");
    return most;
  }
  void put(const Tensor& tensor, size_t index, Real number) {
    if (tensor) store(tensor, index * lanes(tensor), Reals(lanes(tensor), number));
  }

  // A card lays the sums out by the tiling, whatever their type.
  void require_lanes(const Tensor& sum) {
    require(!tiled_ || !sum || one_lane || tiling_.reduceK == lanes(sum),
            "a tiling that was made with the size of its sums' type");
  }

  // Turns a row into exp(x - most), and returns its sum.
  Real exponentiate(Reals& x, Real most) const {
    for (Real& number : x) number = exp(number - most);
    return sum_of(x, width);
  }

  // What a card uses for one row of SoftMax. For float it is less than the host asks for.
  uint32_t softmax_floats(const Tensor& sum) const {
    return softmax_row(src_.element() == 2 ? pitch : 0, sum ? lanes(sum) : 8);
  }

  void finish(uint32_t row_floats, double cycles = kCycles, uint32_t more_floats = 0) {
    const uint64_t each = uint64_t{4} * row_floats, more = 4 * more_floats;
    const uint32_t least = one_lane ? std::min(rows, 32 / src_.element()) : 1;
    Call::finish(tiled_ ? TmpSize{each * tiling_.splitM + more}
                        : TmpSize{each * least + more, each * rows + more},
                 uint64_t{4} * rows * pitch, cycles);
  }

  uint32_t rows, original_rows, pitch, width;
  bool one_lane = false;

 private:
  uint32_t lanes(const Tensor& tensor) const { return one_lane ? 1 : 32 / tensor.element(); }

  const Tensor& src_;
  const SoftMaxTiling& tiling_;
  bool tiled_;
};

// The first 512 elements are summed in runs of 64. The rest are folded onto those sums lane by
// lane.
Reals group_means(const Reals& x, uint32_t group) {
  Reals means(8);
  for (size_t i = 0; i < x.size(); ++i) {
    Real& mean = means[i < 512 ? i / 64 : i % 64 / 8];
    mean = mean + x[i] / group;
  }
  return means;
}

}  // namespace

void softmax(const Caller& caller, const Tensor& dst, const Running& out, const Tensor& src,
             const SoftmaxShape& shape, bool log) {
  RowCall call(caller, src, shape, false, log ? kWorks : kAllowed);
  for (uint32_t row = 0; row < call.original_rows; ++row) {
    Reals x = call.row(src, row);
    const Real most = max_of(x, call.width), sum = call.exponentiate(x, most);
    for (Real& number : x) {
      number = number / sum;
      if (log) number.value = std::log10(number.value);  // not the natural one, on a card either
    }
    call.store(dst, size_t{row} * call.pitch, x);
    call.put(out.max, row, most);
    call.put(out.sum, row, sum);
  }
  call.require_lanes(out.sum);
  call.ends_with_barrier = out.sum || src.element() == 2;
  call.finish(call.softmax_floats(out.sum));
}

void simple_softmax(const Caller& caller, const Tensor& dst, const Running& in, const Tensor& src,
                    const SoftmaxShape& shape) {
  RowCall call(caller, src, shape);
  for (uint32_t row = 0; row < call.original_rows; ++row) {
    Reals x = call.row(src, row);
    const Real most = call.get(in.max, row), sum = call.get(in.sum, row);
    for (Real& number : x) number = exp(number - most) / sum;
    call.store(dst, size_t{row} * call.pitch, x);
  }
  call.ends_with_barrier = src.element() == 2 || shape.basic;
  call.finish(src.element() == 2 ? call.softmax_floats(in.sum) : 0, kCycles / 2);
}

void flash(const Caller& caller, const Tensor& dst, const Running& out, const Tensor& src,
           const Tensor& factor, const Running* in, const SoftmaxShape& shape) {
  if (in == nullptr) return softmax(caller, dst, out, src, shape);
  RowCall call(caller, src, shape);
  for (uint32_t row = 0; row < call.rows; ++row) {
    Reals x = call.row(src, row);
    const Real before = call.get(in->max, row), most = max(before, max_of(x, call.width));
    const Real kept = exp(before - most) * call.get(in->sum, row);
    const Real sum = kept + call.exponentiate(x, most);
    for (Real& number : x) number = number / sum;
    call.store(dst, size_t{row} * call.pitch, x);
    call.put(factor, row, kept / sum);
    call.put(out.max, row, most);
    call.put(out.sum, row, sum);
  }
  call.finish(flash_update_row(call.pitch, 32 / out.sum.element()));
}

void flash_v2(const Caller& caller, const Tensor& dst, const Running& out, const Tensor& src,
              const Tensor& factor, const Running* in, const SoftmaxShape& given,
              const Tensor& tile_max) {
  const bool one_lane = given.config.mode == AscendC::SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC;
  SoftmaxShape shape = given;
  shape.basic &= !one_lane;
  RowCall call(caller, src, shape, !shape.config.isCheckTiling || tile_max);
  call.one_lane = one_lane;
  if (!call.require(one_lane || !tile_max, "SOFTMAX_OUTPUT_WITHOUT_BRC, to give outReduceMax"))
    return;
  for (uint32_t row = 0; row < call.rows; ++row) {
    Reals x = call.row(src, row);
    Real most = max_of(x, call.width), kept = 0;
    if (in != nullptr) {
      const Real before = call.get(in->max, row), sum = call.get(in->sum, row);
      call.put(tile_max, row, most);
      most = max(before, most);
      call.put(factor, row, exp(before - most));
      kept = exp(before - most) * sum;
    }
    call.put(out.sum, row, kept + call.exponentiate(x, most));
    call.put(out.max, row, most);
    call.store(dst, size_t{row} * call.pitch, x);
  }
  call.require_lanes(out.sum);
  const bool basic = given.basic && call.pitch % 64 == 0 && call.rows % 8 == 0;
  call.finish(flash_v2_row(call.pitch, src.element(), 32 / out.sum.element(), basic));
}

void flash_v3(const Caller& caller, const Tensor& dst, const Running& out, const Tensor& src,
              const Tensor& factor, const Running* in, const SoftMaxTiling& tiling,
              const AscendC::SoftMaxParams& p) {
  RowCall call(caller, src, {tiling, {p.srcM, p.srcK, p.oriSrcM, p.oriSrcK}});
  if (!call.require(call.pitch >= 512 && call.pitch % 64 == 0 && call.width == call.pitch &&
                        p.splitMeanCnt == 8,
                    "unpadded rows of 512 elements or more, in multiples of 64, and a "
                    "splitMeanCnt of 8")) {
    return;
  }
  const float gain = p.alpha / (1 - p.alpha);
  const uint32_t group = call.width / 8;
  for (uint32_t row = 0; row < call.rows; ++row) {
    Reals x = call.row(src, row);
    const Reals means = group_means(x, group);
    const Real own = sum_of(means, 8) / 8;
    for (uint32_t i = 0; i < call.width; ++i) x[i] = x[i] - (own - means[i / group]) * gain;
    Real mean = own, most = max_of(x, call.width), shift = 0, kept = 0;
    if (in != nullptr) {
      const Real earlier = call.get(in->mean, row);
      mean = (own + earlier * (p.loopCnt - 1.0f)) / p.loopCnt;
      shift = (own - mean) * gain;
      const Real before = call.get(in->max, row) + (earlier - mean) * gain;
      most = max(before, most + shift);
      kept = exp(before - most) * call.get(in->sum, row);
      call.put(factor, row, exp(before - most));
    }
    call.put(out.sum, row, kept + call.exponentiate(x, most - shift));
    call.put(out.max, row, most);
    call.put(out.mean, row, mean);
    call.store(dst, size_t{row} * call.pitch, x);
  }
  call.finish(softmax_row(call.pitch, 32), 1.5 * kCycles, call.pitch);
}

void softmax_grad(const Caller& caller, const Tensor& dst, const Tensor& grad, const Tensor& src,
                  const SoftmaxShape& shape, bool front) {
  RowCall call(caller, src, shape);
  for (uint32_t row = 0; row < call.rows; ++row) {
    const Reals dy = call.row(grad, row), y = call.row(src, row);
    const Real sum = sum_of(make(call.width, [&](size_t i) { return dy[i] * y[i]; }), call.width);
    if (front) {
      call.put(dst, row, sum);
    } else {
      call.store(dst, size_t{row} * call.pitch,
                 make(call.pitch, [&](size_t i) { return (dy[i] - sum) * y[i]; }));
    }
  }
  call.finish(softmax_grad_row(call.pitch, src.element(), front), kCycles / 2);
}

bool adjust_softmax(const Caller& caller, const Tensor& rows, const Tensor& max, uint32_t from,
                    float to, SoftMaxShapeInfo info, bool one_lane) {
  Call call(caller, kAllowed);
  bool found = false;
  const uint32_t size = max.element();
  for (size_t row = 0; row < info.srcM && call.require_rows(rows, info.srcK, info.srcK); ++row) {
    const Bytes most = call.read(max, one_lane ? row : row * 32 / size, 1);
    if (size == 2 ? *most.as<uint16_t>() != uint16_t(from) : *most.as<uint32_t>() != from) continue;
    call.store(rows, row * info.srcK, Reals(info.srcK, {to, most.taint[0]}));
    found = true;
  }
  call.finish({}, uint64_t{32} * info.srcM, 4);
  order(PIPE_V, PIPE_S);  // the scalar unit has the answer
  return found;
}

}  // namespace sim::library
