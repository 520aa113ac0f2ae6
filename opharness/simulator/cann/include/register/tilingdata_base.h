// The macros with which host code declares a tiling, to be sent to its kernel as plain bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

#include "securec.h"  // host code counts on getting it from here

namespace optiling {

// Not a name of CANN's. It adds no bytes, so the tiling is just its fields.
template <typename Tiling>
struct TilingBytes {
  size_t GetDataSize() const { return sizeof(Tiling); }

  void SaveToBuffer(void* buffer, size_t capacity) const {
    if (capacity < sizeof(Tiling)) {
      throw std::length_error("SaveToBuffer: the tiling takes " + std::to_string(sizeof(Tiling)) +
                              " bytes, and the buffer has " + std::to_string(capacity));
    }
    std::memcpy(buffer, static_cast<const Tiling*>(this), sizeof(Tiling));
  }
};

}  // namespace optiling

// clang-format off
#define BEGIN_TILING_DATA_DEF(Name) struct alignas(8) Name : ::optiling::TilingBytes<Name> {
#define END_TILING_DATA_DEF }
// clang-format on

#define TILING_DATA_FIELD_DEF(Type, name)          \
  void set_##name(Type value) { name##_ = value; } \
  Type get_##name() const { return name##_; }      \
  Type name##_{};

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                    \
  void set_##name(const Type* values) { std::memcpy(name##_, values, sizeof name##_); } \
  Type* get_##name() { return name##_; }                                                \
  Type name##_[count]{};

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) alignas(8) Type name;

// Only aclnn projects look a tiling up by its op.
#define REGISTER_TILING_DATA_CLASS(op, Name)
