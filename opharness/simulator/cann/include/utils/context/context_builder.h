// CANN's way to call a tiling function with no graph and no aclnn interface.
#pragma once

#include <dlfcn.h>

#include "register/op_impl_registry.h"

namespace context_ascendc {

using TilingFunc = sim::TilingFunction;

struct OpTilingRegistry {
  TilingFunc GetTilingFunc(const char* opType) const { return sim::find_tiling(opType); }
  bool LoadTilingLibrary(const char* path) const { return dlopen(path, RTLD_NOW) != nullptr; }
};

class KernelRunContextHolder {
 public:
  explicit KernelRunContextHolder(const sim::OpCall& call) : call_(call) {}
  KernelRunContextHolder(const KernelRunContextHolder&) = delete;

  template <typename Context>
  Context* GetContext() const {
    const auto context = std::make_shared<Context>(call_);
    views_.push_back(context);
    return context.get();
  }

 private:
  mutable sim::OpCall call_;
  mutable std::vector<std::shared_ptr<void>> views_;
};

class ContextBuilder {
  using Name = const std::string&;

 public:
  ContextBuilder& SetOpNameType(Name name, Name type) {
    call_.name = name;
    return set(call_.type, type);
  }
  ContextBuilder& NodeIoNum(size_t inputs, size_t outputs) {
    call_.outputs.resize(outputs);
    return IrInstanceNum(std::vector<uint32_t>(inputs, 1));
  }
  ContextBuilder& IrInstanceNum(std::vector<uint32_t> instances) {
    call_.inputs.resize(std::accumulate(instances.begin(), instances.end(), 0u));
    return set(call_.instances, instances);
  }

  ContextBuilder& AddInputTd(int32_t index, ge::DataType type, ge::Format origin,
                             ge::Format storage, gert::StorageShape shape, void* values = nullptr) {
    gert::Tensor tensor(shape, {origin, storage, {}}, type);
    tensor.set_values(values);
    return place(call_.inputs, index, tensor);
  }
  ContextBuilder& AddOutputTd(int32_t index, ge::DataType type, ge::Format origin,
                              ge::Format storage, gert::StorageShape shape) {
    return place(call_.outputs, index, {shape, {origin, storage, {}}, type});
  }

  // Attributes are found by their order, and not by name.
  ContextBuilder& AddAttr(Name, int64_t value) { return add(&value, sizeof value); }
  ContextBuilder& AddAttr(Name, bool value) { return add(&value, sizeof value); }
  ContextBuilder& AddAttr(Name, float value) { return add(&value, sizeof value); }
  ContextBuilder& AddAttr(Name, Name value) { return add(value.data(), value.size()); }
  ContextBuilder& AddAttr(Name, const std::vector<int64_t>& values) { return add(values); }
  ContextBuilder& AddAttr(Name, const std::vector<bool>& values) { return add(values); }
  ContextBuilder& AddAttr(Name, const std::vector<float>& values) { return add(values); }

  ContextBuilder& CompileInfo(void* info) { return set(call_.compile_info, info); }
  ContextBuilder& PlatformInfo(void* info) {
    return set(call_.platform, static_cast<fe::PlatFormInfos*>(info));
  }
  // The platform is the simulated chip, whichever is named.
  ContextBuilder& AddPlatformInfo(const char* /*socVersion*/) {
    static fe::PlatFormInfos chip;
    return PlatformInfo(&chip);
  }
  ContextBuilder& TilingData(void* data) {
    return set(call_.tiling, static_cast<gert::TilingData*>(data));
  }
  ContextBuilder& Workspace(gert::ContinuousVector* sizes) { return set(call_.workspaces, sizes); }

  // Null if a tensor's index was beyond NodeIoNum's counts.
  std::shared_ptr<KernelRunContextHolder> BuildTilingContext() {
    return valid_ ? std::make_shared<KernelRunContextHolder>(call_) : nullptr;
  }

 private:
  template <typename T>
  ContextBuilder& set(T& field, const T& value) {
    field = value;
    return *this;
  }
  template <typename... Value>
  ContextBuilder& add(const Value&... value) {
    call_.attributes.add(value...);
    return *this;
  }
  ContextBuilder& place(std::vector<gert::Tensor>& list, size_t index, const gert::Tensor& tensor) {
    return index < list.size() ? set(list[index], tensor) : set(valid_, false);
  }

  sim::OpCall call_;
  bool valid_ = true;
};

}  // namespace context_ascendc
