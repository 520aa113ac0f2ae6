// Flags and barriers: between the pipes of one core, and between cores.
#pragma once

#include "ascendc/tensor.h"

namespace sim {

void set_flag(pipe_t from, pipe_t to, int id, Site site);
void wait_flag(pipe_t from, pipe_t to, int id, Site site);
void pipe_barrier(pipe_t pipe);

void sync_all(bool vector_only, Site site);
void sync_all(const int32_t* counters, const Local& scratch, int used_cores, Site site);
void set_block_flag(const int32_t* flags, int block, int event, Site site);
void wait_block_flag(const int32_t* flags, int block, int event, Site site);
void set_core_flag(int mode, pipe_t pipe, int id, Site site);
void wait_core_flag(int id, Site site);
void refresh_cache();

enum class Turn { kStart, kWait, kPass };
void take_turns(Turn step, const int32_t* flags, const Local& scratch, Site site);

struct TwoGroups {
  const uint8_t* workspace;
  uint32_t arriving, waiting;
};
void arrive_at(const TwoGroups& group, uint32_t index, bool again, Site site);
void wait_at(const TwoGroups& group, uint32_t index, Site site);

constexpr pipe_t source_of(AscendC::HardEvent event) { return pipe_t(static_cast<int>(event) / 8); }
constexpr pipe_t target_of(AscendC::HardEvent event) { return pipe_t(static_cast<int>(event) % 8); }

}  // namespace sim

// The compiler's own spellings, which older kernels call directly.
inline void set_flag(pipe_t from, pipe_t to, int id, sim::Site site = sim::Site::here()) {
  sim::set_flag(from, to, id, site);
}
inline void wait_flag(pipe_t from, pipe_t to, int id, sim::Site site = sim::Site::here()) {
  sim::wait_flag(from, to, id, site);
}
inline void pipe_barrier(pipe_t pipe) { sim::pipe_barrier(pipe); }

namespace AscendC {

template <HardEvent event>
void SetFlag(int32_t id, sim::Site site = sim::Site::here()) {
  sim::set_flag(sim::source_of(event), sim::target_of(event), id, site);
}

template <HardEvent event>
void WaitFlag(int32_t id, sim::Site site = sim::Site::here()) {
  sim::wait_flag(sim::source_of(event), sim::target_of(event), id, site);
}

template <pipe_t pipe>
void PipeBarrier() {
  static_assert(pipe != PIPE_S,
                "PipeBarrier<PIPE_S> does not compile for a card: remove it, as the scalar unit "
                "keeps its own order");
  sim::pipe_barrier(pipe);
}

template <pipe_t from, pipe_t to>
struct TQueSync {
  void SetFlag(TEventID id, sim::Site site = sim::Site::here()) {
    sim::set_flag(from, to, id, site);
  }
  void WaitFlag(TEventID id, sim::Site site = sim::Site::here()) {
    sim::wait_flag(from, to, id, site);
  }
};

enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };
template <MemDsbT>
void DataSyncBarrier() {
  sim::pipe_barrier(PIPE_ALL);
}

template <bool isAIVOnly = true>
void SyncAll(sim::Site site = sim::Site::here()) {
  sim::sync_all(isAIVOnly, site);
}

template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& gmWorkspace, const LocalTensor<int32_t>& ubWorkspace,
             int32_t usedCores = 0, sim::Site site = sim::Site::here()) {
  sim::sync_all(gmWorkspace.GetPhyAddr(), ubWorkspace, usedCores, site);
}

template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t>& gmWorkspace, const LocalTensor<int32_t>&, int32_t blockIdx,
           int32_t eventID, sim::Site site = sim::Site::here()) {
  sim::set_block_flag(gmWorkspace.GetPhyAddr(), blockIdx, eventID, site);
}

template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t>& gmWorkspace, const LocalTensor<int32_t>&, int32_t blockIdx,
            int32_t eventID, sim::Site site = sim::Site::here()) {
  sim::wait_block_flag(gmWorkspace.GetPhyAddr(), blockIdx, eventID, site);
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t flagId, sim::Site site = sim::Site::here()) {
  static_assert(mode <= 2, "on Atlas A2, CrossCoreSetFlag has modes 0, 1 and 2");
  sim::set_core_flag(mode, pipe, flagId, site);
}

template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t flagId, sim::Site site = sim::Site::here()) {
  sim::wait_core_flag(flagId, site);
}

// The blocks take turns, in the order of their indices.
inline void InitDetermineComputeWorkspace(GlobalTensor<int32_t>& gm, LocalTensor<int32_t>& ub,
                                          sim::Site site = sim::Site::here()) {
  sim::take_turns(sim::Turn::kStart, gm.GetPhyAddr(), ub, site);
}
inline void WaitPreBlock(GlobalTensor<int32_t>& gm, LocalTensor<int32_t>& ub,
                         sim::Site site = sim::Site::here()) {
  sim::take_turns(sim::Turn::kWait, gm.GetPhyAddr(), ub, site);
}
inline void NotifyNextBlock(GlobalTensor<int32_t>& gm, LocalTensor<int32_t>& ub,
                            sim::Site site = sim::Site::here()) {
  sim::take_turns(sim::Turn::kPass, gm.GetPhyAddr(), ub, site);
}

enum class PipeMode : uint8_t { MTE3_MODE = 2 };

// One group of vector cores waits until all of another have arrived.
template <PipeMode>
class GroupBarrier {
 public:
  GroupBarrier(uint8_t* workspace, uint32_t arriving, uint32_t waiting)
      : group_{workspace, arriving, waiting} {}

  void Arrive(uint32_t index, sim::Site site = sim::Site::here()) {
    sim::arrive_at(group_, index, arrivals_++ > 0, site);
  }
  void Wait(uint32_t index, sim::Site site = sim::Site::here()) {
    sim::wait_at(group_, index, site);
  }

 private:
  sim::TwoGroups group_;
  uint32_t arrivals_ = 0;
};

// These act only within a SuperKernel, which a direct launch never is.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX>
void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}

// Simulated scalar access goes straight to memory, so these change no value.
enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
template <typename T, CacheLine, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T>&) {
  sim::refresh_cache();
}
template <typename T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}
inline void ICachePreLoad(int64_t) {}

}  // namespace AscendC
