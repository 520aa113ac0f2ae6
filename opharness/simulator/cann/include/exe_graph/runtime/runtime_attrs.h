// An op's attributes, and the lists that hold them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "graph/ge_error_codes.h"

namespace gert {

// The elements follow it in memory.
class ContinuousVector {
 public:
  template <typename T>
  static std::unique_ptr<uint8_t[]> Create(size_t capacity) {
    auto bytes = std::make_unique<uint8_t[]>(sizeof(ContinuousVector) + capacity * sizeof(T));
    (new (bytes.get()) ContinuousVector)->capacity_ = capacity;
    return bytes;
  }

  size_t GetCapacity() const { return capacity_; }
  size_t GetSize() const { return size_; }
  ge::graphStatus SetSize(size_t size) {
    if (size > capacity_) return ge::GRAPH_FAILED;
    size_ = size;
    return ge::GRAPH_SUCCESS;
  }
  const void* GetData() const { return this + 1; }
  void* MutableData() { return this + 1; }

 private:
  size_t capacity_ = 0, size_ = 0;
};

template <typename T>
struct TypedContinuousVector : ContinuousVector {
  const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
  T* MutableData() { return static_cast<T*>(ContinuousVector::MutableData()); }
};

// As in CANN, an attribute is untyped bytes: kernels often read an int64_t as an int.
class RuntimeAttrs {
 public:
  size_t GetAttrNum() const { return values_.size(); }
  template <typename T>
  const T* GetAttrPointer(size_t index) const {
    return index < values_.size() ? reinterpret_cast<const T*>(values_[index].get()) : nullptr;
  }
  const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
  const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
  const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
  const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
  const TypedContinuousVector<int64_t>* GetListInt(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
  }
  const TypedContinuousVector<float>* GetListFloat(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<float>>(index);
  }

  void add(const void* value, size_t bytes) {
    values_.emplace_back(new uint8_t[bytes + sizeof(int64_t)]());
    std::memcpy(values_.back().get(), value, bytes);
  }
  template <typename T>
  void add(const std::vector<T>& values) {
    values_.emplace_back(ContinuousVector::Create<T>(values.size()));
    auto* list = reinterpret_cast<TypedContinuousVector<T>*>(values_.back().get());
    list->SetSize(values.size());
    for (size_t i = 0; i < values.size(); ++i) list->MutableData()[i] = values[i];
  }

 private:
  std::vector<std::shared_ptr<uint8_t[]>> values_;
};

}  // namespace gert
