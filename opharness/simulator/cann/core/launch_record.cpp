#include "launch_record.h"

#include <cmath>
#include <cstring>

#include "core.h"

namespace sim {
namespace {

constexpr size_t kBytesShown = 64;

struct Text final : Printer {
  void text(const char* text) override { all += text; }
  void number(long double number) override {
    all +=
        format(number == std::rint(number) && std::fabs(number) < 2e19 ? "%.0Lf" : "%Lg", number);
  }
  void words(const void* bytes, size_t count) override {
    all += "words[";
    for (size_t at = 0; at < std::min(count, kBytesShown); at += 4) {
      int32_t word = 0;
      std::memcpy(&word, static_cast<const char*>(bytes) + at, std::min<size_t>(4, count - at));
      // A large one is more likely a float's bits than a count.
      all += (at ? ", " : "") + format(word > -(1 << 24) && word < 1 << 28 ? "%d" : "%#x", word);
    }
    all += count > kBytesShown ? ", ...]" : "]";
  }

  std::string all;
};

}  // namespace

LaunchRecord::LaunchRecord(const KernelInfo& info, uint32_t block_dim, const void* packed,
                           size_t bytes)
    : Use(info.name, info.file, info.line),
      info(info),
      block_dim(block_dim),
      arguments(static_cast<const uint8_t*>(packed), static_cast<const uint8_t*>(packed) + bytes) {}

uint8_t* LaunchRecord::pointer(const Parameter& parameter) const {
  uint8_t* address = nullptr;
  if (parameter.is_pointer) std::memcpy(&address, &arguments[parameter.offset], sizeof address);
  return address;
}

void LaunchRecord::look_at_pointers() {
  const std::lock_guard<std::mutex> lock(mutex_);
  for (const Parameter* parameter = info.parameters; parameter->name; ++parameter) {
    const auto* address = reinterpret_cast<const char*>(pointer(*parameter));
    const Allocation home = address ? allocation_at(address) : Allocation{};
    if (home.base == nullptr) continue;
    const size_t left = std::max<ptrdiff_t>(0, home.tensor + home.tensor_size - address);
    Pointee& pointee = pointees_[address] = {};  // a graph runs one launch many times
    if (home.tensor != home.base) pointee.tensor_bytes = left;  // else it may hold many tensors
    if (strcasestr(parameter->name, "tiling")) {
      pointee.tiling.assign(address, address + std::min(left, kBytesShown + 1));
    }
  }
}

void LaunchRecord::note_tiling(const void* address, const void* value, size_t bytes, Print print) {
  const std::lock_guard<std::mutex> lock(mutex_);
  const auto found = pointees_.find(address);
  if (found == pointees_.end() || found->second.print != nullptr) return;
  const auto* first = static_cast<const uint8_t*>(value);
  found->second.tiling.assign(first, first + bytes);
  found->second.print = print;
}

std::string LaunchRecord::text() const {
  std::unique_lock<std::mutex> lock(mutex_);
  const auto pointees = pointees_;
  lock.unlock();
  Text text;
  Core* const core = core_if_running();  // the printers are compiled with the kernel, and its hooks
  if (core != nullptr) core->raw.paused = true;
  for (const Parameter* parameter = info.parameters; parameter->name; ++parameter) {
    text.all += format("%s%s", parameter == info.parameters ? "" : ", ", parameter->name);
    const auto found = pointees.find(pointer(*parameter));
    if (!parameter->is_pointer) {
      text.text("=");
      parameter->print(text, &arguments[parameter->offset]);
    } else if (found == pointees.end()) {
      text.text(pointer(*parameter) ? "=<not device memory>" : "=null");
    } else if (const Pointee& pointee = found->second; !pointee.tiling.empty()) {
      text.text("=");
      pointee.print ? pointee.print(text, pointee.tiling.data())
                    : text.words(pointee.tiling.data(), pointee.tiling.size());
    } else if (pointee.tensor_bytes != 0) {
      text.all += format("=<%zu bytes>", pointee.tensor_bytes);
    }
  }
  if (core != nullptr) core->raw.paused = false;
  return format("%s<<<%u>>>(", info.name, block_dim) + text.all + ")";
}

}  // namespace sim
