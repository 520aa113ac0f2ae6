// IMPL_OP_OPTILING and its kin, which file an op's tiling function under the op's type.
#pragma once

#include "exe_graph/runtime/tiling_context.h"
#include "graph/ascend_string.h"

namespace sim {

using TilingFunction = ge::graphStatus (*)(gert::TilingContext*);
void register_tiling(const char* op_type, TilingFunction function);
TilingFunction find_tiling(const char* op_type);

}  // namespace sim

namespace gert {

// Only a graph or an aclnn call would run the other functions, and neither is simulated.
class OpImplRegisterV2 {
 public:
  explicit OpImplRegisterV2(const char* opType) : type_(opType) {}

  OpImplRegisterV2& Tiling(sim::TilingFunction function, size_t /*mostBytes*/ = 2048) {
    sim::register_tiling(type_, function);
    return *this;
  }
  template <typename CompileInfo>
  OpImplRegisterV2& TilingParse(ge::graphStatus (*)(TilingParseContext*)) {
    return *this;
  }
  OpImplRegisterV2& InferShape(ge::graphStatus (*)(InferShapeContext*)) { return *this; }
  OpImplRegisterV2& InferDataType(ge::graphStatus (*)(InferDataTypeContext*)) { return *this; }
  OpImplRegisterV2& TilingInputsDataDependency(std::initializer_list<int32_t>) { return *this; }

 private:
  const char* type_;
};

}  // namespace gert

#define SIM_IMPL_OP(variable, type) \
  [[maybe_unused]] static ::gert::OpImplRegisterV2 variable = ::gert::OpImplRegisterV2(#type)
#define IMPL_OP(type) SIM_IMPL_OP(sim_op_##type, type)
#define IMPL_OP_OPTILING(type) SIM_IMPL_OP(sim_tiling_##type, type)
#define IMPL_OP_INFERSHAPE(type) SIM_IMPL_OP(sim_shape_##type, type)
