#include "op_tiling.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "../../kernel/add_custom.h"
#include "tiling/platform/platform_ascendc.h"
#include "tiling/tiling_api.h"

namespace op_extension {
namespace {

const platform_ascendc::PlatformAscendC& Chip() {
  const auto* chip = platform_ascendc::PlatformAscendCManager::GetInstance();
  if (chip == nullptr) throw std::runtime_error("CANN could not describe this chip");
  return *chip;
}

// Starting a core costs time, so small work gets only the cores that it can keep busy.
uint32_t CoresFor(uint64_t work, uint64_t workPerCore, uint32_t cores) {
  return std::clamp<uint64_t>((work + workPerCore - 1) / workPerCore, 1, cores);
}

}  // namespace

uint32_t AddBlockDim(uint64_t bytes) {
  return CoresFor(bytes, ADD_TILE_BYTES, Chip().GetCoreNumAiv());
}

uint32_t MatmulBlockDim(MatmulShape shape) {
  return CoresFor(static_cast<uint64_t>(shape.m) * shape.n, 128 * 128, MaxMatmulBlockDim());
}

uint32_t MaxMatmulBlockDim() { return Chip().GetCoreNumAic(); }

int64_t MatmulWorkspaceBytes() { return Chip().GetLibApiWorkSpaceSize(); }

std::vector<uint8_t> MatmulTiling(MatmulShape shape, uint32_t blockDim) {
  using namespace matmul_tiling;
  MultiCoreMatmulTiling tiler(Chip());
  // In a mixed kernel the tiler counts vector cores. It may use fewer than it is offered.
  tiler.SetDim(blockDim * (Chip().GetCoreNumAiv() / Chip().GetCoreNumAic()));
  tiler.SetAType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
  tiler.SetBType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
  tiler.SetCType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT);
  tiler.SetBiasType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT);
  tiler.SetBias(true);
  tiler.SetOrgShape(shape.m, shape.n, shape.k);
  tiler.SetShape(shape.m, shape.n, shape.k);
  tiler.SetBufferSpace(-1, -1, -1);

  optiling::TCubeTiling tiling;
  if (tiler.GetTiling(tiling) == -1) {
    throw std::runtime_error("CANN found no Matmul tiling for M=" + std::to_string(shape.m) +
                             ", N=" + std::to_string(shape.n) + ", K=" + std::to_string(shape.k));
  }
  std::vector<uint8_t> bytes(tiling.GetDataSize());
  tiling.SaveToBuffer(bytes.data(), bytes.size());
  return bytes;
}

}  // namespace op_extension
