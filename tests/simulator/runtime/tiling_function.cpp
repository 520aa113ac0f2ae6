// An op's host code and its caller, for test_tiling_context.py.
#include <cstdio>
#include "graph/utils/type_utils.h"
#include "register/op_def_registry.h"
#include "tiling/context/context_builder.h"
#include "tiling/tiling_api.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(Split)
TILING_DATA_FIELD_DEF_ARR(int64_t, 8, seen);
END_TILING_DATA_DEF;

// The op declares x, an optional mask, and a list of two parts.
ge::graphStatus Tile(gert::TilingContext* context) {
  platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
  const gert::RuntimeAttrs* attributes = context->GetAttrs();
  const int64_t seen[] = {context->GetInputShape(0)->GetStorageShape().GetShapeSize(),
                          context->GetOptionalInputShape(1) != nullptr,
                          context->GetDynamicInputShape(2, 1)->GetOriginShape().GetDim(0),
                          context->GetDynamicInputTensor(2, 0)->GetData<int32_t>()[1],
                          context->GetDynamicInputDesc(2, 2) != nullptr,
                          *attributes->GetAttrPointer<int>(0),
                          attributes->GetListInt(1)->GetData()[2],
                          attributes->GetStr(2)[1]};
  Split split;
  split.set_seen(seen);
  gert::TilingData* raw = context->GetRawTilingData();
  split.SaveToBuffer(raw->GetData(), raw->GetCapacity());
  raw->SetDataSize(split.GetDataSize());
  context->GetWorkspaceSizes(1)[0] = chip.GetLibApiWorkSpaceSize();
  context->SetTilingKey(context->GetInputDesc(0)->GetDataType());
  return context->SetBlockDim(chip.GetCoreNumAiv() / chip.GetCoreNumAic());
}
IMPL_OP_OPTILING(ByMacro).Tiling(Tile);
}  // namespace optiling

namespace ops {
struct ByDefinition : OpDef {
  explicit ByDefinition(const char* name) : OpDef(name) {
    Input("x").ParamType(REQUIRED).DataType({ge::DT_BF16}).Format({ge::FORMAT_ND});
    AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
  }
};
OP_ADD(ByDefinition);
}  // namespace ops

int main(int, char** arguments) {
  const auto tile = context_ascendc::OpTilingRegistry().GetTilingFunc(arguments[1]);
  if (tile == nullptr) return std::puts("null") < 0;
  const auto tiling = gert::TilingData::CreateCap(64);
  const auto workspaces = gert::ContinuousVector::Create<size_t>(1);
  const ge::Format nd = ge::FORMAT_ND;
  int32_t values[] = {10, 11};
  const auto holder = context_ascendc::ContextBuilder()
                          .NodeIoNum(3, 1)
                          .IrInstanceNum({1, 0, 2})
                          .AddInputTd(0, ge::DT_BF16, nd, nd, {{3, 5}, {3, 5}})
                          .AddInputTd(1, ge::DT_INT32, nd, nd, {{2}, {2}}, values)
                          .AddInputTd(2, ge::DT_INT32, nd, nd, {{9}, {9}})
                          .AddAttr("axis", int64_t{-4})
                          .AddAttr("sizes", std::vector<int64_t>{5, 6, 7})
                          .AddAttr("layout", std::string("TND"))
                          .AddPlatformInfo("Ascend910B4")
                          .TilingData(tiling.get())
                          .Workspace(reinterpret_cast<gert::ContinuousVector*>(workspaces.get()))
                          .BuildTilingContext();
  auto* context = holder->GetContext<gert::TilingContext>();
  const ge::graphStatus status = tile(context);
  std::printf("[%u, \"%s\", %u, %zu, %d, %zu", status,
              ge::TypeUtils::DataTypeToSerialString(ge::DataType(context->GetTilingKey())).c_str(),
              context->GetBlockDim(), context->GetWorkspaceSizes(1)[0],
              context->GetWorkspaceSizes(2) != nullptr, context->GetRawTilingData()->GetDataSize());
  const auto* words = static_cast<int64_t*>(context->GetRawTilingData()->GetData());
  for (int i = 0; i < 8; ++i) std::printf(", %d", static_cast<int>(words[i]));
  std::puts("]");
}
