// The kernels as torch ops.
#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <tuple>

#include "launch.h"
#include "opharness/block_dim.h"
#include "tiling/platform/platform_ascendc.h"
#include "torch_npu/csrc/core/npu/NPUStream.h"

namespace {

at::Tensor EmptyLike(const at::Tensor& x) {
  const at::ScalarType dtype = x.scalar_type();
  TORCH_CHECK(dtype == at::kHalf || dtype == at::kBFloat16 || dtype == at::kFloat,
              "the dtype must be float16, bfloat16 or float32, not ", dtype);
  TORCH_CHECK(x.dim() > 0 && x.sym_size(-1) <= kMaxWidth, "a row has at most ", kMaxWidth,
              " elements");
  return at::empty_symint(x.sym_sizes(), x.options());
}

// Call it after the inputs are made: stream() waits until torch_npu has issued all earlier work.
Launch RowsOf(const at::Tensor& x) {
  static const uint32_t cores =
      platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreNumAiv();
  const int32_t width = x.size(-1);
  const int64_t rows = x.numel() / width;
  const Dtype dtype = x.scalar_type() == at::kHalf    ? Dtype::kHalf
                      : x.scalar_type() == at::kFloat ? Dtype::kFloat
                                                      : Dtype::kBfloat16;
  const uint32_t blocks = opharness::block_dim(std::min<int64_t>(rows, cores));
  return {blocks, c10_npu::getCurrentNPUStream().stream(), dtype, rows, width};
}

using Pair = std::tuple<at::Tensor, at::Tensor>;

Pair EmptyAddRmsNorm(const at::Tensor& x, const at::Tensor& residual, const at::Tensor& weight,
                     double) {
  Pair results{EmptyLike(x), EmptyLike(x)};
  TORCH_CHECK(residual.sym_sizes() == x.sym_sizes(), "x and residual must have one shape");
  TORCH_CHECK(weight.dim() == 1 && weight.sym_size(0) == x.sym_size(-1),
              "weight must be as long as a row");
  for (const at::Tensor& other : {residual, weight}) {
    TORCH_CHECK(other.dtype() == x.dtype() && other.device() == x.device(),
                "the tensors must have one dtype and one device");
  }
  return results;
}

Pair AddRmsNorm(const at::Tensor& x, const at::Tensor& residual, const at::Tensor& weight,
                double epsilon) {
  const c10::DeviceGuard guard(x.device());
  auto [y, sum] = EmptyAddRmsNorm(x, residual, weight, epsilon);
  if (x.numel() == 0) return {y, sum};
  const at::Tensor dense[] = {x.contiguous(), residual.contiguous(), weight.contiguous()};
  LaunchAddRmsNorm(RowsOf(x), dense[0].data_ptr(), dense[1].data_ptr(), dense[2].data_ptr(),
                   y.data_ptr(), sum.data_ptr(), epsilon);
  return {y, sum};
}

at::Tensor Softmax(const at::Tensor& x) {
  const c10::DeviceGuard guard(x.device());
  at::Tensor y = EmptyLike(x);
  if (x.numel() == 0) return y;
  const at::Tensor dense = x.contiguous();
  LaunchSoftmax(RowsOf(x), dense.data_ptr(), y.data_ptr());
  return y;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu, m) {
  m.def(
      "my_add_rms_norm(Tensor x, Tensor residual, Tensor weight, float epsilon=1e-6) -> "
      "(Tensor y, Tensor sum)");
  m.def("my_softmax(Tensor x) -> Tensor");
}

TORCH_LIBRARY_IMPL(npu, PrivateUse1, m) {
  m.impl("my_add_rms_norm", TORCH_FN(AddRmsNorm));
  m.impl("my_softmax", TORCH_FN(Softmax));
}

TORCH_LIBRARY_IMPL(npu, Meta, m) {
  m.impl("my_add_rms_norm", TORCH_FN(EmptyAddRmsNorm));
  m.impl("my_softmax", TORCH_FN(EmptyLike));
}
