// npu::my_matmul_leakyrelu: the schema, the NPU and Meta kernels, and the backward.
#include <ATen/ops/empty.h>
#include <ATen/ops/leaky_relu_backward.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include <algorithm>

#include "aclrtlaunch_matmul_leakyrelu_custom.h"
#include "opharness/block_dim.h"
#include "tiling/op_tiling.h"
#include "utils.h"

namespace op_extension::my_matmul_leakyrelu {

constexpr double NEGATIVE_SLOPE = 0.001;     // as in the kernel
constexpr int64_t MAX_SIZE = (1 << 30) - 1;  // a copy's gap between rows is 32 bits of bytes

// Checks the arguments and makes the result. As the Meta kernel too, it can't disagree with Run.
at::Tensor EmptyResult(const at::Tensor& x, const at::Tensor& y, const at::Tensor& bias) {
  TORCH_CHECK(x.device() == y.device() && x.device() == bias.device(),
              "my_matmul_leakyrelu needs x, y and bias on one device, not on ", x.device(), ", ",
              y.device(), " and ", bias.device());
  TORCH_CHECK(x.dtype() == at::kHalf && y.dtype() == at::kHalf && bias.dtype() == at::kFloat,
              "my_matmul_leakyrelu takes float16 x and y and a float32 bias, not ", x.scalar_type(),
              ", ", y.scalar_type(), " and ", bias.scalar_type());
  TORCH_CHECK(x.dim() == 2 && y.dim() == 2 && bias.dim() == 1 && x.sym_size(1) == y.sym_size(0) &&
                  y.sym_size(1) == bias.sym_size(0),
              "my_matmul_leakyrelu takes shapes [M, K], [K, N] and [N], not ", x.sym_sizes(), ", ",
              y.sym_sizes(), " and ", bias.sym_sizes());
  return at::empty_symint({x.sym_size(0), y.sym_size(1)}, bias.options());
}

at::Tensor Run(const at::Tensor& x, const at::Tensor& y, const at::Tensor& bias) {
  const c10::DeviceGuard guard(x.device());
  at::Tensor z = EmptyResult(x, y, bias);
  const int64_t m = x.size(0), n = y.size(1), k = x.size(1);
  // The cube can't sum over nothing, but one column of zeros gives the same product.
  if (k == 0) return Run(x.new_zeros({m, 1}), y.new_zeros({1, n}), bias);
  TORCH_CHECK(std::max({m, n, k}) <= MAX_SIZE, "my_matmul_leakyrelu takes sizes up to ", MAX_SIZE,
              ", not M=", m, ", N=", n, ", K=", k);

  const MatmulShape shape{static_cast<int32_t>(m), static_cast<int32_t>(n),
                          static_cast<int32_t>(k)};
  const uint32_t blockDim = opharness::block_dim(MatmulBlockDim(shape));
  TORCH_CHECK(blockDim <= MaxMatmulBlockDim(), "my_matmul_leakyrelu: blockDim ", blockDim,
              " is more than the chip's ", MaxMatmulBlockDim(), " cube cores");
  if (z.numel() == 0) return z;

  const at::Tensor workspace = at::empty({MatmulWorkspaceBytes()}, z.options().dtype(at::kByte));
  const at::Tensor tiling = CopyToDevice(MatmulTiling(shape, blockDim), z.device());
  EXEC_KERNEL_CMD(matmul_leakyrelu_custom, blockDim, RowMajor(x), RowMajor(y), RowMajor(bias), z,
                  workspace, tiling);
  return z;
}

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct MyMatmulLeakyRelu : torch::autograd::Function<MyMatmulLeakyRelu> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& y,
                            const at::Tensor& bias) {
    static const auto op = c10::Dispatcher::singleton()
                               .findSchemaOrThrow("npu::my_matmul_leakyrelu", "")
                               .typed<decltype(Run)>();
    const at::AutoDispatchBelowADInplaceOrView belowAutograd;
    at::Tensor z = op.call(x, y, bias);
    context->save_for_backward({x, y, z});
    return z;
  }

  // The products are taken in float32: scaled by the slope, a gradient underflows in float16.
  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const variable_list saved = context->get_saved_variables();
    const at::Tensor &x = saved[0], &y = saved[1], &z = saved[2];
    const at::Tensor grad =
        at::leaky_relu_backward(grads[0], z, NEGATIVE_SLOPE, /*self_is_result=*/true);
    variable_list result(3);
    if (context->needs_input_grad(0)) result[0] = grad.mm(y.to(at::kFloat).t()).to(at::kHalf);
    if (context->needs_input_grad(1)) result[1] = x.to(at::kFloat).t().mm(grad).to(at::kHalf);
    if (context->needs_input_grad(2)) result[2] = grad.sum(0);
    return result;
  }
};

at::Tensor RunWithAutograd(const at::Tensor& x, const at::Tensor& y, const at::Tensor& bias) {
  return MyMatmulLeakyRelu::apply(x, y, bias);
}

TORCH_LIBRARY_FRAGMENT(npu, m) {
  m.def("my_matmul_leakyrelu(Tensor x, Tensor y, Tensor bias) -> Tensor");
}
TORCH_LIBRARY_IMPL(npu, PrivateUse1, m) { m.impl("my_matmul_leakyrelu", TORCH_FN(Run)); }
TORCH_LIBRARY_IMPL(npu, Meta, m) { m.impl("my_matmul_leakyrelu", TORCH_FN(EmptyResult)); }
TORCH_LIBRARY_IMPL(npu, Autograd, m) { m.impl("my_matmul_leakyrelu", TORCH_FN(RunWithAutograd)); }

}  // namespace op_extension::my_matmul_leakyrelu
