// LocalTensor and GlobalTensor: views that own nothing, and scalar access through them.
#pragma once

#include "ascendc/half.h"
#include "ascendc/shape_info.h"
#include "sim/c_library.h"
#include "sim/instruction.h"

namespace AscendC {
struct int4b_t;
}

namespace sim {

void get_local(const Local& tensor, size_t offset, void* value, size_t bytes, Site site);
void set_local(const Local& tensor, size_t offset, const void* value, size_t bytes, Site site);
void get_global(const void* address, void* value, size_t bytes, Site site);
void set_global(void* address, const void* value, size_t bytes, Site site);

// These give a raw pointer, and the sanitizer checks what goes through it against that buffer.
void* expose_local(const Local& tensor, size_t offset, size_t bytes, Site site);
void* expose_buffer(const Local& tensor);

AscendC::TTagType& user_tag(const Local& tensor);

// What `x + y` gives. It runs when it is assigned to a tensor.
template <typename Run>
struct Expression {
  Run run;
};
template <typename Run>
Expression(Run) -> Expression<Run>;

template <typename T>
constexpr uint64_t bits_of() {
  if constexpr (std::is_same_v<T, AscendC::int4b_t>) {
    return 4;
  } else {
    return 8 * sizeof(T);
  }
}

}  // namespace sim

namespace AscendC {

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_PERSISTENT = 4 };
enum class CacheRwMode { READ = 1, WRITE, RW };

template <typename T>
class LocalTensor : public sim::Local, public sim::Shaped {
 public:
  using PrimType = T;

  LocalTensor() = default;
  explicit LocalTensor(const sim::Local& local) : Local(local) {}
  LocalTensor(TPosition pos, uint32_t addr, uint32_t count)
      : Local{addr, BytesOf(count), addr, addr + (BytesOf(count) + 31) / 32 * 32, -1, 0, pos} {}

  template <typename Run>
  void operator=(const sim::Expression<Run>& expression) const {
    expression.run(*this);
  }

  LocalTensor operator[](uint32_t offset) const {
    LocalTensor rest = *this;
    rest.address += BytesOf(offset);
    rest.size -= BytesOf(offset) < size ? BytesOf(offset) : size;
    return rest;
  }

  template <typename U>
  LocalTensor<U> ReinterpretCast() const {
    return LocalTensor<U>(static_cast<const sim::Local&>(*this));
  }

  T GetValue(uint32_t index, sim::Site site = sim::Site::here()) const {
    T value;
    sim::get_local(*this, index * sizeof(T), &value, sizeof(T), site);
    return value;
  }

  template <typename S>
  SIM_INLINE void SetValue(uint32_t index, S value, sim::Site site = sim::Site::here()) const {
    const T converted = static_cast<T>(value);
    sim::set_local(*this, index * sizeof(T), &converted, sizeof(T), site);
  }

  T& operator()(uint32_t index, sim::Site site = sim::Site::here()) const {
    return *static_cast<T*>(sim::expose_local(*this, index * sizeof(T), sizeof(T), site));
  }

  uint64_t GetPhyAddr(uint32_t offset = 0) const {
    return reinterpret_cast<uint64_t>(sim::expose_buffer(*this)) + BytesOf(offset);
  }

  uint32_t GetSize() const { return uint64_t{size} * 8 / sim::bits_of<T>(); }
  void SetSize(uint32_t count) { size = BytesOf(count); }
  void SetBufferLen(uint32_t bytes) { size = bytes; }
  int32_t GetPosition() const { return static_cast<int32_t>(position); }
  void SetUserTag(TTagType tag) { sim::user_tag(*this) = tag; }
  TTagType GetUserTag() const { return sim::user_tag(*this); }

 private:
  static uint32_t BytesOf(uint32_t count) { return count * sim::bits_of<T>() / 8; }
};

template <typename T>
class GlobalTensor : public sim::Shaped {
 public:
  using PrimType = T;

  // A card ignores `count`, and real kernels often get it wrong, so it bounds nothing here either.
  void SetGlobalBuffer(T* buffer, uint64_t count = 0) {
    data_ = buffer;
    count_ = count;
  }

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest;
    rest.SetGlobalBuffer(GetPhyAddr(offset), offset < count_ ? count_ - offset : 0);
    return rest;
  }

  template <typename U>
  GlobalTensor<U> ReinterpretCast() const {
    GlobalTensor<U> other;
    other.SetGlobalBuffer(reinterpret_cast<U*>(data_),
                          count_ * sim::bits_of<T>() / sim::bits_of<U>());
    return other;
  }

  T GetValue(uint64_t index, sim::Site site = sim::Site::here()) const {
    std::remove_const_t<T> value;
    sim::get_global(GetPhyAddr(index), &value, sizeof(T), site);
    return value;
  }

  void SetValue(uint64_t index, T value, sim::Site site = sim::Site::here()) const {
    sim::set_global(GetPhyAddr(index), &value, sizeof(T), site);
  }

  T& operator()(uint64_t index) const { return *GetPhyAddr(index); }

  T* GetPhyAddr(uint64_t offset = 0) const {
    const uint64_t bytes = sim::bits_of<T>() < 8 ? offset / 2 : offset * (sim::bits_of<T>() / 8);
    return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(data_) + bytes);
  }

  uint64_t GetSize() const { return count_; }

  // The model has no L2 cache, and the hint changes no value.
  template <CacheRwMode = CacheRwMode::RW>
  void SetL2CacheHint(CacheMode) {}

 private:
  T* data_ = nullptr;
  uint64_t count_ = 0;
};

}  // namespace AscendC
