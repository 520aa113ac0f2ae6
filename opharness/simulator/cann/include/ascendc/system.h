// System variables, the workspace, and a kernel's tiling data.
#pragma once

#include "ascendc/keywords.h"
#include "ascendc/tensor.h"
#include "sim/print_value.h"

namespace sim {

// Where the running core stands in its launch.
struct Place {
  int64_t block_num;
  int64_t block_idx;  // on the vector side of a mixed kernel, it counts vector cores
  int64_t sub_block_idx;
  int64_t ratio;
  bool cube;
  uint8_t* system_workspace;
};
Place& place();
int64_t cycle();

// A built-in variable. Not a macro, as kernels give their own variables the same names.
struct Variable {
  int64_t (*read)();
  operator int64_t() const { return read(); }
};

void note_tiling(const void* address, const void* value, size_t bytes, Print print);

template <typename T>
T read_tiling(const uint8_t* address, Site site) {
  T tiling;
  get_global(address, &tiling, sizeof tiling, site);
  note_tiling(address, &tiling, sizeof tiling, print_as<T>);
  return tiling;
}

}  // namespace sim

inline uint8_t* GetSysWorkSpacePtr() { return sim::place().system_workspace; }

namespace AscendC {

inline int64_t GetBlockNum() { return sim::place().block_num; }
inline int64_t GetBlockIdx() { return sim::place().block_idx; }
inline int64_t GetSubBlockIdx() { return sim::place().sub_block_idx; }
inline int64_t GetSubBlockNum() { return sim::place().ratio; }
inline int64_t GetTaskRatio() { return sim::place().ratio; }
inline int64_t GetTaskRation() { return GetTaskRatio(); }
inline int64_t GetSystemCycle() { return sim::cycle(); }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
inline void InitSocState() { sim::registers() = {}; }

using ::GetSysWorkSpacePtr;
inline void SetSysWorkspaceForce(GM_ADDR workspace) { sim::place().system_workspace = workspace; }
inline void SetSysWorkspace(GM_ADDR workspace) {
  if (GetSysWorkSpacePtr() == nullptr) SetSysWorkspaceForce(workspace);
}

// Once the system workspace is known, the argument plays no part.
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace) {
  return (GetSysWorkSpacePtr() != nullptr ? GetSysWorkSpacePtr() : workspace) + RESERVED_WORKSPACE;
}

}  // namespace AscendC

inline int64_t get_block_num() { return sim::place().block_num; }
inline int64_t get_block_idx() { return sim::place().block_idx / sim::place().ratio; }
inline int64_t get_subblockid() { return sim::place().sub_block_idx; }
inline int64_t get_subblockdim() { return sim::place().ratio; }
constexpr sim::Variable block_num{get_block_num};
constexpr sim::Variable block_idx{get_block_idx};

// A direct launch carries no tiling key, so the key is a compile definition.
#ifndef TILING_KEY_VAR
#define TILING_KEY_VAR 0
#endif
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))

#define REGISTER_TILING_DEFAULT(Tiling) using RegisteredTiling [[maybe_unused]] = Tiling
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(RegisteredTiling, name, address)
#define GET_TILING_DATA_WITH_STRUCT(Tiling, name, address) \
  Tiling name = ::sim::read_tiling<Tiling>(address, ::sim::Site::here())
#define GET_TILING_DATA_MEMBER(Tiling, member, name, address) \
  auto name = ::sim::read_tiling<Tiling>(address, ::sim::Site::here()).member
