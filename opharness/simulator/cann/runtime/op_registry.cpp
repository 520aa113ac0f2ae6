// The tiling functions of the libraries that a process has loaded.
#include <map>
#include <mutex>

#include "register/op_impl_registry.h"

namespace sim {
namespace {

std::mutex mutex;
std::map<std::string, TilingFunction> functions;

}  // namespace

void register_tiling(const char* op_type, TilingFunction function) {
  const std::lock_guard lock(mutex);
  functions[op_type] = function;
}

TilingFunction find_tiling(const char* op_type) {
  const std::lock_guard lock(mutex);
  const auto found = functions.find(op_type);
  return found == functions.end() ? nullptr : found->second;
}

}  // namespace sim
