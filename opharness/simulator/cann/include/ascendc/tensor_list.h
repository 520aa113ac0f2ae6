// A list of tensors behind one pointer, in 64-bit words: the byte offset of the addresses; for each
// tensor a word with its rank (low half) and index (high half), then its sizes; and the addresses.
#pragma once

#include "ascendc/debug.h"

namespace AscendC {

template <typename T>
class TensorDesc {
 public:
  void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
  uint64_t GetDim() const { return rank_; }
  uint64_t GetIndex() const { return index_; }
  uint64_t GetShape(uint32_t axis) const { return shape_[axis]; }
  T* GetDataPtr() const { return data_; }

  // As in CANN, its size counts bytes.
  GlobalTensor<T> GetDataObj() const {
    uint64_t size = sizeof(T);
    for (uint32_t axis = 0; axis < rank_; ++axis) size *= shape_[axis];
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(data_, size);
    return tensor;
  }

 private:
  friend class ListTensorDesc;
  uint32_t rank_ = 0, index_ = 0;
  uint64_t* shape_ = nullptr;
  T* data_ = nullptr;
};

class ListTensorDesc {
  using Site = sim::Site;

 public:
  ListTensorDesc() = default;
  ListTensorDesc(void* list, uint32_t bytes = ~0u, uint32_t count = ~0u, Site site = Site::here()) {
    Init(list, bytes, count, site);
  }

  // CANN uses the two sizes only in assertions, which a card's build leaves out.
  void Init(void* list, uint32_t /*bytes*/ = ~0u, uint32_t /*count*/ = ~0u,
            Site site = Site::here()) {
    words_.SetGlobalBuffer(static_cast<uint64_t*>(list));
    addresses_ = words_.GetValue(0, site) / sizeof(uint64_t);
    const uint64_t first = words_.GetValue(1, site);
    rank_ = static_cast<uint32_t>(first);
    // The first tensor's index may hold the count instead.
    count_ = first >> 32;
    if (count_ == 0)
      count_ = (words_.GetValue(addresses_ - (rank_ ? rank_ : 1) - 1, site) >> 32) + 1;
  }

  uint32_t GetSize() const { return count_; }

  template <typename T>
  T* GetDataPtr(uint32_t index, Site site = Site::here()) const {
    if (index >= count_) sim::trap("An index beyond the tensor list", site);
    return reinterpret_cast<T*>(words_.GetValue(addresses_ + index, site));
  }

  template <typename T>
  void GetDesc(TensorDesc<T>& desc, uint32_t index, Site site = Site::here()) const {
    desc.data_ = GetDataPtr<T>(index, site);
    desc.rank_ = rank_;
    desc.index_ = index;
    for (uint32_t axis = 0; axis < rank_; ++axis) {
      desc.shape_[axis] = words_.GetValue(2 + index * (1 + rank_) + axis, site);
    }
  }

 private:
  GlobalTensor<uint64_t> words_;
  uint64_t addresses_ = 0;
  uint32_t rank_ = 0, count_ = 0;
};

}  // namespace AscendC
