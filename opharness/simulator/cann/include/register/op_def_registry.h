// OpDef, an op's prototype. OP_ADD takes the tiling function from it. The rest tells CANN how to
// generate an aclnn interface, which the simulator does not do, so it is only type-checked.
#pragma once

#include "register/op_impl_registry.h"

// clang-format off
#define SIM_DESCRIBES(Self, name, ...) Self& name(__VA_ARGS__) { return *this; }
// clang-format on

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };

struct OpParamDef {
  SIM_DESCRIBES(OpParamDef, ParamType, Option)
  SIM_DESCRIBES(OpParamDef, ValueDepend, Option)
  SIM_DESCRIBES(OpParamDef, DataType, std::vector<ge::DataType>)
  SIM_DESCRIBES(OpParamDef, DataTypeList, std::vector<ge::DataType>)
  SIM_DESCRIBES(OpParamDef, Format, std::vector<ge::Format>)
  SIM_DESCRIBES(OpParamDef, FormatList, std::vector<ge::Format>)
  SIM_DESCRIBES(OpParamDef, UnknownShapeFormat, std::vector<ge::Format>)
  SIM_DESCRIBES(OpParamDef, AutoContiguous, )
  SIM_DESCRIBES(OpParamDef, IgnoreContiguous, )
  SIM_DESCRIBES(OpParamDef, Version, uint32_t)
};

struct OpAttrDef {
  SIM_DESCRIBES(OpAttrDef, AttrType, Option)
  SIM_DESCRIBES(OpAttrDef, Int, int64_t = 0)
  SIM_DESCRIBES(OpAttrDef, Float, float = 0)
  SIM_DESCRIBES(OpAttrDef, Bool, bool = false)
  SIM_DESCRIBES(OpAttrDef, String, const char* = "")
  SIM_DESCRIBES(OpAttrDef, ListInt, std::vector<int64_t> = {})
  SIM_DESCRIBES(OpAttrDef, ListFloat, std::vector<float> = {})
  SIM_DESCRIBES(OpAttrDef, ListBool, std::vector<bool> = {})
  SIM_DESCRIBES(OpAttrDef, Version, uint32_t)
};

struct OpAICoreConfig {
  OpAICoreConfig(const char* /*soc*/ = nullptr) {}
  OpParamDef Input(const char*) { return {}; }
  OpParamDef Output(const char*) { return {}; }
  SIM_DESCRIBES(OpAICoreConfig, DynamicCompileStaticFlag, bool)
  SIM_DESCRIBES(OpAICoreConfig, DynamicFormatFlag, bool)
  SIM_DESCRIBES(OpAICoreConfig, DynamicRankSupportFlag, bool)
  SIM_DESCRIBES(OpAICoreConfig, DynamicShapeSupportFlag, bool)
  SIM_DESCRIBES(OpAICoreConfig, NeedCheckSupportFlag, bool)
  SIM_DESCRIBES(OpAICoreConfig, PrecisionReduceFlag, bool)
  SIM_DESCRIBES(OpAICoreConfig, ExtendCfgInfo, const char*, const char*)
};

struct OpAICoreDef {
  OpAICoreDef& SetTiling(sim::TilingFunction function) {
    sim::register_tiling(op_type, function);
    return *this;
  }
  void AddConfig(const char* /*soc*/, const OpAICoreConfig& = {}) {}

  const char* op_type;
};

class OpDef {
 public:
  explicit OpDef(const char* type) : core_{type} {}

  OpParamDef Input(const char*) { return {}; }
  OpParamDef Output(const char*) { return {}; }
  OpAttrDef Attr(const char*) { return {}; }
  OpAICoreDef& AICore() { return core_; }
  SIM_DESCRIBES(OpDef, SetInferShape, ge::graphStatus (*)(gert::InferShapeContext*))
  SIM_DESCRIBES(OpDef, SetInferDataType, ge::graphStatus (*)(gert::InferDataTypeContext*))

 private:
  OpAICoreDef core_;
};

}  // namespace ops

#undef SIM_DESCRIBES
#define OP_ADD(Op, ...) static Op sim_definition_##Op(#Op)
