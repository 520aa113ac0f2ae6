// npu::my_add: the schema, the NPU and Meta kernels, and the backward.
#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "../kernel/add_custom.h"
#include "aclrtlaunch_add_custom.h"
#include "opharness/block_dim.h"
#include "tiling/op_tiling.h"
#include "utils.h"

namespace op_extension::my_add {

AddDtype KernelDtype(at::ScalarType dtype) {
  if (dtype == at::kHalf) return ADD_FLOAT16;
  if (dtype == at::kBFloat16) return ADD_BFLOAT16;
  if (dtype == at::kFloat) return ADD_FLOAT32;
  TORCH_CHECK(dtype == at::kInt, "my_add takes float16, bfloat16, float32 or int32, not ", dtype);
  return ADD_INT32;
}

// Checks the arguments and makes the result. As the Meta kernel too, it can't disagree with Run.
at::Tensor EmptyResult(const at::Tensor& x, const at::Tensor& y) {
  TORCH_CHECK(x.device() == y.device(), "my_add: x is on ", x.device(), " but y is on ",
              y.device());
  TORCH_CHECK(x.scalar_type() == y.scalar_type(), "my_add: x is ", x.scalar_type(), " but y is ",
              y.scalar_type());
  TORCH_CHECK(x.sym_sizes() == y.sym_sizes(), "my_add does not broadcast: x has shape ",
              x.sym_sizes(), " but y has shape ", y.sym_sizes());
  KernelDtype(x.scalar_type());
  return at::empty_symint(x.sym_sizes(), x.options());
}

at::Tensor Run(const at::Tensor& x, const at::Tensor& y) {
  const c10::DeviceGuard guard(x.device());
  at::Tensor z = EmptyResult(x, y);
  const uint32_t blockDim = opharness::block_dim(AddBlockDim(z.nbytes()));
  const uint64_t length = z.numel();
  if (length == 0) return z;
  const uint32_t dtype = KernelDtype(x.scalar_type());
  EXEC_KERNEL_CMD(add_custom, blockDim, RowMajor(x), RowMajor(y), z, length, dtype);
  return z;
}

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct MyAdd : torch::autograd::Function<MyAdd> {
  static at::Tensor forward(AutogradContext*, const at::Tensor& x, const at::Tensor& y) {
    static const auto op =
        c10::Dispatcher::singleton().findSchemaOrThrow("npu::my_add", "").typed<decltype(Run)>();
    const at::AutoDispatchBelowADInplaceOrView belowAutograd;
    return op.call(x, y);
  }

  static variable_list backward(AutogradContext*, const variable_list& grads) {
    return {grads[0], grads[0]};
  }
};

at::Tensor RunWithAutograd(const at::Tensor& x, const at::Tensor& y) { return MyAdd::apply(x, y); }

TORCH_LIBRARY_FRAGMENT(npu, m) { m.def("my_add(Tensor x, Tensor y) -> Tensor"); }
TORCH_LIBRARY_IMPL(npu, PrivateUse1, m) { m.impl("my_add", TORCH_FN(Run)); }
TORCH_LIBRARY_IMPL(npu, Meta, m) { m.impl("my_add", TORCH_FN(EmptyResult)); }
TORCH_LIBRARY_IMPL(npu, Autograd, m) { m.impl("my_add", TORCH_FN(RunWithAutograd)); }

}  // namespace op_extension::my_add
