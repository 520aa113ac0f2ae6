// A launch as the host made it. It is put into words only if something fails.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "sim/launch.h"
#include "sim/runtime.h"

namespace sim {

class LaunchRecord : public Use {
 public:
  LaunchRecord(const KernelInfo& info, uint32_t block_dim, const void* packed, size_t bytes);

  uint8_t* pointer(const Parameter& parameter) const;

  // As the launch starts, since a tiling's copy to the device may be queued just ahead of it.
  void look_at_pointers();
  void note_tiling(const void* address, const void* value, size_t bytes, Print print);

  // "add<<<8>>>(x=<4096 bytes>, tiling={rows=3, tile=256})"
  std::string text() const override;

  const KernelInfo& info;
  const uint32_t block_dim;
  const std::vector<uint8_t> arguments;

 private:
  struct Pointee {
    size_t tensor_bytes = 0;  // 0 if they are not known
    std::vector<uint8_t> tiling;
    Print print = nullptr;
  };

  mutable std::mutex mutex_;
  std::map<const void*, Pointee> pointees_;
};

}  // namespace sim
