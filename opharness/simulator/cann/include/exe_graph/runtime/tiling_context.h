// What an op's host functions are given, and where they leave their answers.
#pragma once

#include <numeric>
#include <string>

#include "exe_graph/runtime/runtime_attrs.h"
#include "exe_graph/runtime/tensor.h"
#include "tiling/platform/platform_ascendc.h"

namespace gert {

// The bytes for the kernel. They follow it in memory.
class TilingData {
 public:
  static std::unique_ptr<uint8_t[]> CreateCap(size_t capacity) {
    auto bytes = std::make_unique<uint8_t[]>(sizeof(TilingData) + capacity);
    (new (bytes.get()) TilingData)->capacity_ = capacity;
    return bytes;
  }

  size_t GetCapacity() const { return capacity_; }
  size_t GetDataSize() const { return size_; }
  void SetDataSize(size_t size) { size_ = size; }
  const void* GetData() const { return this + 1; }
  void* GetData() { return this + 1; }

  template <typename T>
  ge::graphStatus Append(const T* values, size_t count) {
    if (size_ + count * sizeof(T) > capacity_) return ge::GRAPH_MEMCPY_FAILED;
    std::memcpy(static_cast<char*>(GetData()) + size_, values, count * sizeof(T));
    size_ += count * sizeof(T);
    return ge::GRAPH_SUCCESS;
  }
  template <typename T>
  ge::graphStatus Append(const T& value) {
    return Append(&value, 1);
  }

 private:
  size_t capacity_ = 0, size_ = 0;
};

}  // namespace gert

namespace sim {

// One call of an op. ContextBuilder fills it, and each kind of context is a view of it.
struct OpCall {
  std::string name, type;
  std::vector<gert::Tensor> inputs, outputs;
  std::vector<uint32_t> instances;  // how many of `inputs` each declared input stands for
  gert::RuntimeAttrs attributes;
  void* compile_info = nullptr;
  fe::PlatFormInfos* platform = nullptr;
  gert::TilingData* tiling = nullptr;
  gert::ContinuousVector* workspaces = nullptr;
  uint64_t tiling_key = 0;
  uint32_t block_dim = 0, schedule_mode = 0;
};

// GetInput* count the tensors that were passed. Required, Optional and Dynamic count the inputs
// that the op declares, so they differ once an optional one is left out.
#define SIM_INPUT_GETTERS(What, get)                                                        \
  auto GetInput##What(size_t index) const { return get(input(index)); }                     \
  auto GetRequiredInput##What(size_t index) const { return get(declared_input(index, 0)); } \
  auto GetOptionalInput##What(size_t index) const { return get(declared_input(index, 0)); } \
  auto GetDynamicInput##What(size_t index, size_t instance) const {                         \
    return get(declared_input(index, instance));                                            \
  }

class OpContext {
 protected:
  const gert::Tensor* input(size_t index) const {
    return index < call_.inputs.size() ? &call_.inputs[index] : nullptr;
  }
  gert::Tensor* output(size_t index) const {
    return index < call_.outputs.size() ? &call_.outputs[index] : nullptr;
  }
  const gert::Tensor* declared_input(size_t index, size_t instance) const {
    const std::vector<uint32_t>& counts = call_.instances;
    if (index >= counts.size() || instance >= counts[index]) return nullptr;
    return input(std::accumulate(counts.begin(), counts.begin() + index, instance));
  }

  OpCall& call_;

 public:
  explicit OpContext(OpCall& call) : call_(call) {}

  const char* GetNodeName() const { return call_.name.c_str(); }
  const char* GetNodeType() const { return call_.type.c_str(); }
  size_t GetComputeNodeInputNum() const { return call_.inputs.size(); }
  size_t GetComputeNodeOutputNum() const { return call_.outputs.size(); }
  const gert::RuntimeAttrs* GetAttrs() const { return &call_.attributes; }
  SIM_INPUT_GETTERS(Tensor, )
  SIM_INPUT_GETTERS(Desc, static_cast<const gert::CompileTimeTensorDesc*>)
  const gert::CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return output(index); }
};

}  // namespace sim

namespace gert {

class TilingContext : public sim::OpContext {
  static const StorageShape* shape_of(const Tensor* t) { return t ? &t->GetShape() : nullptr; }
  template <typename T>
  static ge::graphStatus set(T& field, T value) {
    field = value;
    return ge::GRAPH_SUCCESS;
  }

 public:
  using OpContext::OpContext;

  SIM_INPUT_GETTERS(Shape, shape_of)
  const StorageShape* GetOutputShape(size_t index) const { return shape_of(output(index)); }
  fe::PlatFormInfos* GetPlatformInfo() const { return call_.platform; }
  template <typename T = void>
  const T* GetCompileInfo() const {
    return static_cast<const T*>(call_.compile_info);
  }

  ge::graphStatus SetTilingKey(uint64_t key) { return set(call_.tiling_key, key); }
  uint64_t GetTilingKey() const { return call_.tiling_key; }
  ge::graphStatus SetBlockDim(uint32_t blocks) { return set(call_.block_dim, blocks); }
  uint32_t GetBlockDim() const { return call_.block_dim; }
  ge::graphStatus SetScheduleMode(uint32_t mode) { return set(call_.schedule_mode, mode); }
  uint32_t GetScheduleMode() const { return call_.schedule_mode; }

  TilingData* GetRawTilingData() { return call_.tiling; }
  template <typename T>
  T* GetTilingData() {
    if (call_.tiling == nullptr || call_.tiling->GetCapacity() < sizeof(T)) return nullptr;
    call_.tiling->SetDataSize(sizeof(T));
    return static_cast<T*>(call_.tiling->GetData());
  }

  size_t GetWorkspaceNum() const { return call_.workspaces ? call_.workspaces->GetSize() : 0; }
  size_t* GetWorkspaceSizes(size_t count) {
    if (!call_.workspaces || call_.workspaces->SetSize(count) != ge::GRAPH_SUCCESS) return nullptr;
    return static_cast<size_t*>(call_.workspaces->MutableData());
  }
};

struct TilingParseContext : sim::OpContext {
  using OpContext::OpContext;

  fe::PlatFormInfos* GetPlatformInfo() const { return call_.platform; }
  template <typename T>
  T* GetCompiledInfo() {
    return static_cast<T*>(call_.compile_info);
  }
};

class InferShapeContext : public sim::OpContext {
  static const Shape* shape_of(const Tensor* t) { return t ? &t->GetOriginShape() : nullptr; }

 public:
  using OpContext::OpContext;

  SIM_INPUT_GETTERS(Shape, shape_of)
  Shape* GetOutputShape(size_t index) {
    return output(index) ? &output(index)->MutableOriginShape() : nullptr;
  }
};

class InferDataTypeContext : public sim::OpContext {
  static ge::DataType type_of(const Tensor* t) { return t ? t->GetDataType() : ge::DT_UNDEFINED; }

 public:
  using OpContext::OpContext;

  SIM_INPUT_GETTERS(DataType, type_of)
  ge::DataType GetOutputDataType(size_t index) const { return type_of(output(index)); }
  ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
    if (output(index) == nullptr) return ge::GRAPH_FAILED;
    output(index)->SetDataType(type);
    return ge::GRAPH_SUCCESS;
  }
};

}  // namespace gert

#undef SIM_INPUT_GETTERS
