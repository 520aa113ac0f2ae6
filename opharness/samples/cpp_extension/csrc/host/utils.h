// Getting tensors to a kernel: their layout, and the launch through torch_npu's task queue.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include <cstdint>
#include <tuple>
#include <type_traits>
#include <vector>

#include "torch_npu/csrc/core/npu/NPUFormat.h"
#include "torch_npu/csrc/core/npu/NPUStream.h"
#include "torch_npu/csrc/framework/OpCommand.h"

namespace op_extension {

// The tensor's elements in plain row-major order, copied only if they aren't so already.
// is_contiguous() alone doesn't tell: torch_npu may hold a tensor in a format such as FRACTAL_NZ.
inline at::Tensor RowMajor(const at::Tensor& tensor) {
  const int64_t format = at_npu::native::get_npu_format(tensor);
  const bool plain = format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW ||
                     format == ACL_FORMAT_NHWC || format == ACL_FORMAT_NCDHW;
  return (plain ? tensor : at_npu::native::npu_format_cast(tensor, ACL_FORMAT_ND)).contiguous();
}

inline bool IsCapturing() {
  aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  aclmdlRI graph = nullptr;
  aclmdlRICaptureGetInfo(c10_npu::getCurrentNPUStream().stream(false), &status, &graph);
  return status != ACL_MODEL_RI_CAPTURE_STATUS_NONE;
}

// From pinned memory the copy joins the stream, and the host need not wait for it.
inline at::Tensor CopyToDevice(std::vector<uint8_t> bytes, at::Device device) {
  const at::Tensor host =
      at::from_blob(bytes.data(), static_cast<int64_t>(bytes.size()), at::kByte).pin_memory();
  // A graph reads these bytes at each replay, and torch_npu before 2.11 would reuse their memory.
  // So they are never freed.
  if (IsCapturing()) new at::Tensor(host);
  return host.to(device, at::kByte, /*non_blocking=*/true);
}

// The launch runs later, on the task queue's thread, so it holds a copy of each argument.
//
// Of a tensor it holds only the address. torch_npu reuses freed memory in stream order, so a tensor
// need only live until its launch is queued. And freeing one on the queue's thread can wait for the
// GIL, while the thread that has the GIL waits for the queue.
inline void* KernelArgument(const at::Tensor& tensor) {
  return tensor.data_ptr();  // which takes in a view's offset
}

// The launch function takes a struct, such as a tiling, by its address in host memory.
template <typename Struct>
struct HostStruct {
  mutable Struct value;
  operator Struct*() const { return &value; }
};

template <typename Value>
auto KernelArgument(Value value) {
  using Pointee = std::remove_cv_t<std::remove_pointer_t<Value>>;
  if constexpr (!std::is_class_v<Pointee>) {
    return value;
  } else if constexpr (std::is_pointer_v<Value>) {
    return HostStruct<Pointee>{*value};
  } else {
    return HostStruct<Pointee>{value};
  }
}

template <typename Kernel, typename... Arguments>
void QueueLaunch(const char* name, Kernel kernel, uint32_t blockDim,
                 const Arguments&... arguments) {
  // `false`: don't drain the queue. The launch takes its turn there, behind its inputs' producers.
  const aclrtStream stream = c10_npu::getCurrentNPUStream().stream(false);
  const auto held = std::make_tuple(blockDim, stream, KernelArgument(arguments)...);
  at_npu::native::OpCommand::RunOpApi(name,
                                      [kernel, held]() -> int { return std::apply(kernel, held); });
}

}  // namespace op_extension

// Launches a kernel on the current device's current stream. Include its aclrtlaunch_NAME.h.
// Its arguments are tensors, scalars, and structs or their host addresses.
#define EXEC_KERNEL_CMD(name, blockDim, ...) \
  op_extension::QueueLaunch(#name, ACLRT_LAUNCH_KERNEL(name), blockDim, __VA_ARGS__)
