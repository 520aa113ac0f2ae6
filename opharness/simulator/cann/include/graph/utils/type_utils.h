// The names of dtypes and formats, for a tiling function's messages.
#pragma once

#include <string>

#include "graph/types.h"

namespace ge {

#define SIM_NAME(prefix, name) \
  if (value == prefix##name) return #name;

struct TypeUtils {
  static std::string DataTypeToSerialString(DataType value) {
    // clang-format off
    SIM_NAME(, DT_FLOAT) SIM_NAME(, DT_FLOAT16) SIM_NAME(, DT_DOUBLE) SIM_NAME(, DT_BOOL)
    SIM_NAME(, DT_INT4) SIM_NAME(, DT_INT8) SIM_NAME(, DT_INT16) SIM_NAME(, DT_INT32)
    SIM_NAME(, DT_INT64) SIM_NAME(, DT_UINT8) SIM_NAME(, DT_UINT16) SIM_NAME(, DT_UINT32)
    SIM_NAME(, DT_UINT64) SIM_NAME(, DT_COMPLEX64) SIM_NAME(, DT_COMPLEX128) SIM_NAME(, DT_STRING)
    SIM_NAME(, DT_UNDEFINED)
    return value == DT_BF16 ? "DT_BFLOAT16" : "DataType(" + std::to_string(value) + ")";
    // clang-format on
  }

  static std::string FormatToSerialString(Format value) {
    // clang-format off
    SIM_NAME(FORMAT_, ND) SIM_NAME(FORMAT_, NCL) SIM_NAME(FORMAT_, NCHW) SIM_NAME(FORMAT_, NHWC)
    SIM_NAME(FORMAT_, NCDHW) SIM_NAME(FORMAT_, NDHWC) SIM_NAME(FORMAT_, NC1HWC0)
    SIM_NAME(FORMAT_, FRACTAL_Z) SIM_NAME(FORMAT_, FRACTAL_NZ)
    return "Format(" + std::to_string(value) + ")";
    // clang-format on
  }
};

#undef SIM_NAME

}  // namespace ge
