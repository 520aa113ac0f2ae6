// Faulty Ascend C ops, zoo_ascendc::NAME, each with a correct twin, zoo_ascendc::NAME_twin.
// They share one file because every file that includes ATen is slow to compile.
#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "aclrtlaunch_clear_rows.h"
#include "aclrtlaunch_copy_by_tiling.h"
#include "aclrtlaunch_multiply.h"
#include "aclrtlaunch_row_sum.h"
#include "aclrtlaunch_scale_columns.h"
#include "aclrtlaunch_times_last.h"
#include "kernels/zoo.h"
#include "tiling/platform/platform_ascendc.h"
#include "torch_npu/csrc/core/npu/NPUStream.h"
#include "torch_npu/csrc/framework/OpCommand.h"

namespace {

using at::Tensor;

uint32_t tiles_in(int64_t length) { return (length + TILE - 1) / TILE; }

uint32_t cores_for(int64_t jobs) {
  const auto* chip = platform_ascendc::PlatformAscendCManager::GetInstance();
  return std::clamp<int64_t>(jobs, 1, chip->GetCoreNumAiv());
}

aclrtStream current_stream() { return c10_npu::getCurrentNPUStream().stream(false); }

// The allocator reuses memory in stream order, so a queued launch may hold bare addresses.
template <typename Kernel, typename... Arguments>
void queue(Kernel kernel, uint32_t block_dim, Arguments... arguments) {
  const auto held = std::make_tuple(block_dim, current_stream(), arguments...);
  at_npu::native::OpCommand::RunOpApi("zoo", [=]() -> int { return std::apply(kernel, held); });
}

struct Tiling {
  uint32_t block_dim, element_bytes;
};

template <Fault fault>
Tiling cached_tiling(const Tensor& x) {
  static std::map<std::pair<int64_t, int64_t>, Tiling> cache;
  const uint32_t tiles = tiles_in(x.numel());
  const Tiling fresh{fault == EMPTY_INPUT ? std::min(tiles, cores_for(tiles)) : cores_for(tiles),
                     static_cast<uint32_t>(x.element_size())};
  const std::pair key{x.numel(), fault == TILING_CACHE_KEY ? 0 : x.element_size()};
  return cache.try_emplace(key, fresh).first->second;
}

template <Fault fault>
Tensor multiply(const Tensor& x, const Tensor& y) {
  TORCH_CHECK(x.dtype() == at::kHalf || x.dtype() == at::kFloat, "x must be float16 or float32");
  TORCH_CHECK(x.sizes() == y.sizes() && x.dtype() == y.dtype() && x.device() == y.device(),
              "x and y must be alike");
  c10::OptionalDeviceGuard guard;
  if (fault != CURRENT_DEVICE) guard.reset_device(x.device());

  const Tensor a = x.contiguous(), b = fault == STRIDES_IGNORED ? y : y.contiguous();
  void* b_address = fault == OFFSET_IGNORED ? b.storage().mutable_data() : b.data_ptr();
  Tensor z = at::empty(x.sizes(), x.options());
  const Tiling tiling = cached_tiling<fault>(x);
  if (fault == OVERTAKES_QUEUE) {
    aclrtlaunch_multiply(tiling.block_dim, current_stream(), a.data_ptr(), b_address, z.data_ptr(),
                         x.numel(), tiling.element_bytes, fault);
  } else {
    queue(aclrtlaunch_multiply, tiling.block_dim, a.data_ptr(), b_address, z.data_ptr(), x.numel(),
          tiling.element_bytes, fault);
  }
  return z;
}

template <Fault fault>
Tensor scale_columns(const Tensor& x, const Tensor& weight) {
  TORCH_CHECK(x.dtype() == at::kHalf && weight.dtype() == at::kHalf, "arguments must be float16");
  TORCH_CHECK(x.dim() == 2 && weight.sizes() == x.sizes().slice(1), "shapes must be [M, N], [N]");
  const c10::DeviceGuard guard(x.device());
  const Tensor a = x.contiguous(), b = weight.contiguous();
  Tensor z = at::empty(x.sizes(), x.options());
  if (z.numel() == 0) return z;
  queue(aclrtlaunch_scale_columns, cores_for(x.size(0)), a.data_ptr(), b.data_ptr(), z.data_ptr(),
        x.size(0), x.size(1), fault);
  return z;
}

template <Fault fault>
Tensor row_sum(const Tensor& x) {
  TORCH_CHECK(x.dtype() == at::kHalf && x.dim() == 2, "x must be a float16 matrix");
  const c10::DeviceGuard guard(x.device());
  const Tensor a = x.contiguous();
  Tensor z = at::empty({x.size(0)}, x.options());
  queue(aclrtlaunch_row_sum, cores_for(x.size(0)), a.data_ptr(), z.data_ptr(), x.size(0), x.size(1),
        fault);
  return z;
}

template <Fault fault>
Tensor times_last(const Tensor& x) {
  TORCH_CHECK(x.dtype() == at::kFloat && x.dim() == 1, "x must be a float32 vector");
  const c10::DeviceGuard guard(x.device());
  const Tensor a = x.contiguous();
  Tensor workspace = at::empty_like(a);
  void* staged = workspace.data_ptr();
  if (fault == WORKSPACE_FREED) workspace.reset();  // as when a helper returns only the address
  Tensor z = at::empty_like(a);
  if (z.numel() == 0) return z;
  const uint32_t tiles = tiles_in(x.numel());
  queue(aclrtlaunch_times_last, fault == BARRIER_ABOVE_CORES ? tiles : cores_for(tiles),
        a.data_ptr(), staged, z.data_ptr(), x.numel());
  return z;
}

template <Fault fault>
void clear_rows(const Tensor& cache, const Tensor& slots) {
  TORCH_CHECK(cache.dtype() == at::kFloat && cache.dim() == 2 && cache.is_contiguous(),
              "cache must be a contiguous float32 matrix");
  TORCH_CHECK(slots.dtype() == at::kInt, "slots must be int32");
  const c10::DeviceGuard guard(cache.device());
  const Tensor indices = slots.contiguous();
  queue(aclrtlaunch_clear_rows, 1, cache.data_ptr(), indices.data_ptr(), slots.numel(),
        cache.size(1), fault);
}

// A tiling goes to the device only if it is not there already.
template <Fault fault>
Tensor tiling_on_device(const Tensor& x) {
  static auto& buffers = *new std::map<std::pair<int, int64_t>, std::pair<Tensor, int64_t>>;
  auto& [buffer, length] = buffers[{x.get_device(), fault == ONE_TILING_BUFFER ? 0 : x.numel()}];
  if (!buffer.defined()) buffer = at::empty({1}, x.options().dtype(at::kLong));
  if (std::exchange(length, x.numel()) != x.numel()) buffer.copy_(at::tensor(x.numel()));
  return buffer;
}

template <Fault fault>
Tensor copy_by_tiling(const Tensor& x) {
  TORCH_CHECK(x.dtype() == at::kFloat, "x must be float32");
  const c10::DeviceGuard guard(x.device());
  const Tensor a = x.contiguous();
  Tensor z = at::empty(x.sizes(), x.options());
  if (z.numel() == 0) return z;
  queue(aclrtlaunch_copy_by_tiling, cores_for(tiles_in(x.numel())), a.data_ptr(), z.data_ptr(),
        tiling_on_device<fault>(x).data_ptr());
  return z;
}

template <Fault fault>
Tensor empty_product(const Tensor& x, const Tensor&) {
  if (fault == META_TAKES_SIZES) return at::empty(x.sizes(), x.options());
  return at::empty_symint(x.sym_sizes(), x.options());
}

template <typename Function>
void define_pair(torch::Library& library, const std::string& name, const char* signature,
                 Function* faulty, Function* twin) {
  for (const auto& [op, function] : {std::pair{name, faulty}, {name + "_twin", twin}}) {
    library.def((op + signature).c_str());
    library.impl(op.c_str(), torch::dispatch(c10::DispatchKey::PrivateUse1, function));
  }
}

}  // namespace

TORCH_LIBRARY(zoo_ascendc, library) {
  const char* unary = "(Tensor x) -> Tensor";
  const char* binary = "(Tensor x, Tensor y) -> Tensor";
  const char* in_place = "(Tensor(a!) cache, Tensor slots) -> ()";
#define PAIR(name, signature, op, fault) \
  define_pair(library, name, signature, op<fault>, op<NO_FAULT>)
  PAIR("dropped_tail", binary, multiply, DROPPED_TAIL);
  PAIR("wrong_split", binary, multiply, WRONG_SPLIT);
  PAIR("count_in_16_bits", binary, multiply, COUNT_IN_16_BITS);
  PAIR("pipe_race", binary, multiply, PIPE_RACE);
  PAIR("overtakes_queue", binary, multiply, OVERTAKES_QUEUE);
  PAIR("current_device", binary, multiply, CURRENT_DEVICE);
  PAIR("empty_input", binary, multiply, EMPTY_INPUT);
  PAIR("tiling_cache_key", binary, multiply, TILING_CACHE_KEY);
  PAIR("strides_ignored", binary, multiply, STRIDES_IGNORED);
  PAIR("offset_ignored", binary, multiply, OFFSET_IGNORED);
  PAIR("row_pitch", binary, scale_columns, ROW_PITCH);
  PAIR("ub_overflow", binary, scale_columns, UB_OVERFLOW);
  PAIR("stale_tail", unary, row_sum, STALE_TAIL);
  PAIR("half_accumulator", unary, row_sum, HALF_ACCUMULATOR);
  PAIR("shared_cache_line", unary, row_sum, SHARED_CACHE_LINE);
  PAIR("barrier_above_cores", unary, times_last, BARRIER_ABOVE_CORES);
  PAIR("workspace_freed", unary, times_last, WORKSPACE_FREED);
  PAIR("padding_index", in_place, clear_rows, PADDING_INDEX);
  PAIR("one_tiling_buffer", unary, copy_by_tiling, ONE_TILING_BUFFER);
  PAIR("meta_takes_sizes", binary, multiply, NO_FAULT);
#undef PAIR
  library.impl("meta_takes_sizes", c10::kMeta, empty_product<META_TAKES_SIZES>);
  library.impl("meta_takes_sizes_twin", c10::kMeta, empty_product<NO_FAULT>);
}
