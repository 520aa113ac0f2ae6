// Local memory and its queues: TPipe, TBufPool, TQue, TQueBind and TBuf.
#pragma once

#include "ascendc/buffers.h"
#include "ascendc/tensor.h"

namespace AscendC {
class TPipe;
}

namespace sim {

// A stretch of a local buffer that is handed out from the bottom up.
struct Arena {
  uint32_t begin = 0;
  uint32_t next = 0;
  uint32_t end = 0;
  uint32_t buffers = 0;
};
Local take(Arena& arena, uint32_t count, uint64_t bytes, AscendC::TPosition position, Site site);

// The pipe that fills a queue's buffers, and the pipe that empties them.
struct Route {
  pipe_t producer;
  pipe_t consumer;
};

constexpr Route route(AscendC::TPosition from, AscendC::TPosition to) {
  using AscendC::Hardware;
  const Hardware source = GetPhyType(from), target = GetPhyType(to);
  if (source == Hardware::L0C) return {PIPE_M, PIPE_FIX};
  if (target == Hardware::L1) return {source == Hardware::UB ? PIPE_MTE3 : PIPE_MTE2, PIPE_MTE1};
  if (target != Hardware::GM && target != Hardware::UB) return {PIPE_MTE1, PIPE_M};
  if (source == Hardware::L1) return {PIPE_MTE2, PIPE_MTE3};
  if (from == AscendC::TPosition::GM) return {PIPE_MTE2, PIPE_V};
  if (to == AscendC::TPosition::GM) return {PIPE_V, PIPE_MTE3};
  return {PIPE_MTE2, PIPE_MTE3};
}

// A handle: the state lies with the running core.
class Queue {
 public:
  void init(const Local& first, uint32_t count, int depth, Route route);
  Local alloc(Site site) const;
  void enqueue(const Local& tensor, Route route, Site site) const;
  Local dequeue(const Local* in_place, Route route, Site site) const;
  void free(const Local& tensor, Site site) const;
  void wait_for_frees() const;
  int queued() const;
  int idle() const;

 private:
  int32_t id_ = -1;
};

AscendC::TPipe*& current_pipe();
void drain_pipes();
AscendC::TEventID free_event_id(AscendC::HardEvent event, bool reserve, Site site);
void release_event_id(AscendC::HardEvent event, AscendC::TEventID id);

}  // namespace sim

namespace AscendC {

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind {
  using Site = sim::Site;

 public:
  template <typename T>
  LocalTensor<T> AllocTensor(Site site = Site::here()) {
    static_assert(depth != 0, "a queue of depth 0 takes AllocTensor(tensor)");
    return LocalTensor<T>(queue_.alloc(site));
  }
  template <typename T>
  void AllocTensor(LocalTensor<T>& tensor, Site site = Site::here()) {
    static_assert(depth == 0, "AllocTensor(tensor) needs a queue of depth 0");
    tensor = LocalTensor<T>(queue_.alloc(site));
  }

  template <typename T>
  bool EnQue(const LocalTensor<T>& tensor, Site site = Site::here()) {
    return EnQue<src, dst>(tensor, site);
  }
  template <TPosition from, TPosition to, typename T>
  bool EnQue(const LocalTensor<T>& tensor, Site site = Site::here()) {
    queue_.enqueue(tensor, sim::route(from, to), site);
    return true;
  }

  template <typename T>
  LocalTensor<T> DeQue(Site site = Site::here()) {
    return DeQue<src, dst, T>(site);
  }
  template <TPosition from, TPosition to, typename T>
  LocalTensor<T> DeQue(Site site = Site::here()) {
    static_assert(depth != 0, "a queue of depth 0 takes DeQue(tensor)");
    return LocalTensor<T>(queue_.dequeue(nullptr, sim::route(from, to), site));
  }
  template <typename T>
  void DeQue(LocalTensor<T>& tensor, Site site = Site::here()) {
    static_assert(depth == 0, "DeQue(tensor) needs a queue of depth 0");
    queue_.dequeue(&tensor, sim::route(src, dst), site);
  }

  template <typename T>
  void FreeTensor(LocalTensor<T>& tensor, Site site = Site::here()) {
    queue_.free(tensor, site);
  }

  void FreeAllEvent() { queue_.wait_for_frees(); }
  bool VacantInQue() const { return queue_.queued() < depth; }
  bool HasTensorInQue() const { return queue_.queued() > 0; }
  int32_t GetTensorCountInQue() const { return queue_.queued(); }
  bool HasIdleBuffer() const { return queue_.idle() > 0; }

 private:
  friend class BufferSource;
  sim::Queue queue_;
};

template <TPosition pos, int32_t depth, auto mask = 0>
class TQue : public TQueBind<pos == TPosition::VECIN ? TPosition::GM : pos,
                             pos == TPosition::VECOUT ? TPosition::GM : pos, depth, mask> {};

// A queue in L1 that a vector core fills for Matmul.
template <TPosition pos, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<pos, TPosition::TSCM, depth, mask>;

template <TPosition pos = TPosition::LCM>
class TBuf {
 public:
  template <typename T>
  LocalTensor<T> Get() const {
    return LocalTensor<T>(buffer_);
  }
  template <typename T>
  LocalTensor<T> Get(uint32_t count) const {
    return GetWithOffset<T>(count, 0);
  }
  template <typename T>
  LocalTensor<T> GetWithOffset(uint32_t count, uint32_t byteOffset) const {
    LocalTensor<T> tensor(buffer_);
    tensor.address += byteOffset;
    tensor.SetSize(count);
    return tensor;
  }

  // A TBuf takes the calls of a queue, but they order nothing.
  template <typename T>
  LocalTensor<T> AllocTensor() const {
    return Get<T>();
  }
  template <typename T>
  LocalTensor<T> DeQue() const {
    return Get<T>();
  }
  template <typename T>
  void EnQue(const LocalTensor<T>&) const {}
  template <typename T>
  void FreeTensor(LocalTensor<T>&) const {}

 private:
  friend class BufferSource;
  sim::Local buffer_;
};

template <TPosition pos, uint32_t bufIDSize = 4>
class TBufPool;

// What TPipe and TBufPool have in common. Not a name of Ascend C.
class BufferSource {
  using Site = sim::Site;

 public:
  template <TPosition src, TPosition dst, int32_t depth, auto mask>
  bool InitBuffer(TQueBind<src, dst, depth, mask>& que, uint8_t num, uint32_t bytes,
                  Site site = Site::here()) {
    constexpr bool fills_cube = !sim::in_unified_buffer(dst) && dst != TPosition::GM &&
                                dst != TPosition::CO2 && src != TPosition::CO1;
    constexpr TPosition pos = src == TPosition::GM || fills_cube ? dst : src;
    que.queue_.init(Take<pos>(num, bytes, site), num, depth, sim::route(src, dst));
    return true;
  }

  template <TPosition pos>
  bool InitBuffer(TBuf<pos>& buf, uint32_t bytes, Site site = Site::here()) {
    buf.buffer_ = Take<pos>(1, bytes, site);
    return true;
  }

  template <TPosition pos, uint32_t ids>
  bool InitBufPool(TBufPool<pos, ids>& pool, uint32_t bytes, Site site = Site::here()) {
    const sim::Local taken = Take<pos>(1, bytes, site);
    pool.arenas_[sim::buffer_index(pos)] = {taken.begin, taken.begin, taken.end};
    return true;
  }

  template <TPosition pos, uint32_t ids>
  bool InitBufPool(TBufPool<pos, ids>& pool, uint32_t bytes, BufferSource shared,
                   Site site = Site::here()) {
    shared.Rewind();
    return shared.InitBufPool(pool, bytes, site);
  }

  void Reset() {
    sim::drain_pipes();
    Rewind();
  }

  // What no InitBuffer has taken of the unified buffer.
  sim::Local Rest() const {
    const sim::Arena& arena = arenas_[sim::buffer_index(TPosition::LCM)];
    return {arena.next, arena.end - arena.next, arena.next, arena.end, -1, 0, TPosition::LCM};
  }

 protected:
  sim::Arena arenas_[sim::kBufferCount];

 private:
  void Rewind() {
    for (sim::Arena& arena : arenas_) arena = {arena.begin, arena.begin, arena.end};
  }

  template <TPosition pos>
  sim::Local Take(uint32_t count, uint32_t bytes, Site site) {
    static_assert(GetPhyType(pos) != Hardware::GM, "A buffer in global memory is not simulated");
    return sim::take(arenas_[sim::buffer_index(pos)], count, bytes, pos, site);
  }
};

template <TPosition pos, uint32_t bufIDSize>
class TBufPool : public BufferSource {};

class TPipe : public BufferSource {
  using Site = sim::Site;

 public:
  TPipe() { Init(); }
  TPipe(const TPipe&) = delete;
  TPipe& operator=(const TPipe&) = delete;
  ~TPipe() { Destroy(); }

  void Init() {
    for (int i = 0; i < sim::kBufferCount; ++i) arenas_[i] = {0, 0, sim::kBufferKinds[i].bytes};
    sim::current_pipe() = this;
  }
  void Destroy() { sim::drain_pipes(); }

  template <HardEvent event>
  TEventID AllocEventID(Site site = Site::here()) {
    return sim::free_event_id(event, true, site);
  }
  template <HardEvent event>
  void ReleaseEventID(TEventID id) {
    sim::release_event_id(event, id);
  }
  template <HardEvent event>
  TEventID FetchEventID(Site site = Site::here()) {
    return FetchEventID(event, site);
  }
  TEventID FetchEventID(HardEvent event, Site site = Site::here()) {
    return sim::free_event_id(event, false, site);
  }
};

}  // namespace AscendC

#define EXTERN_IMPL_BUFPOOL(...) static_assert(false, "EXTERN_IMPL_BUFPOOL is not simulated")

inline AscendC::TPipe* GetTPipePtr() { return sim::current_pipe(); }

namespace AscendC {

using ::GetTPipePtr;

template <typename T, TPosition pos>
bool PopStackBuffer(LocalTensor<T>& tensor) {
  tensor = LocalTensor<T>(GetTPipePtr()->Rest());
  return tensor.GetSize() > 0;
}

// Buffers for kernels that have no TPipe.
template <Hardware hardware = Hardware::UB>
class LocalMemAllocator {
  static_assert(hardware != Hardware::FIXBUF, "Hardware::FIXBUF is not simulated");
  static constexpr sim::BufferKind kKind = sim::kBufferKinds[static_cast<int>(hardware)];
  using Site = sim::Site;

 public:
  template <TPosition pos, typename T>
  LocalTensor<T> Alloc(uint32_t count, Site site = Site::here()) {
    static_assert(GetPhyType(pos) == hardware, "the position is not in this allocator's buffer");
    arena_.buffers = 0;  // only a TPipe limits their number
    return LocalTensor<T>(sim::take(arena_, 1, count * sim::bits_of<T>() / 8, pos, site));
  }
  template <TPosition pos, typename T, uint32_t count>
  LocalTensor<T> Alloc(Site site = Site::here()) {
    return Alloc<pos, T>(count, site);
  }
  template <typename T>
  LocalTensor<T> Alloc(uint32_t count, Site site = Site::here()) {
    return Alloc<kKind.position, T>(count, site);
  }
  template <typename T, uint32_t count>
  LocalTensor<T> Alloc(Site site = Site::here()) {
    return Alloc<T>(count, site);
  }
  uint32_t GetCurAddr() const { return arena_.next; }

 private:
  sim::Arena arena_{0, 0, kKind.bytes};
};

}  // namespace AscendC
