// Joins a kernel's stub on the host to its code for the cores.
#include "sim/stub.h"

#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "acl/acl.h"
#include "core.h"

namespace sim {
namespace {

thread_local Configuration* current = nullptr;

Entry find_entry(const Stub& stub, bool is_cube, size_t argument_bytes) {
  Entry found = nullptr, stand_in = nullptr;
  for (const Code* code = stub.code_begin; code != stub.code_end; ++code) {
    if (code->key == nullptr || code->is_cube != is_cube) continue;
    if (std::strcmp(code->key, stub.name) == 0) {
      stand_in = code->entry;
    } else if (std::strcmp(code->key, stub.key) == 0 && code->argument_bytes == argument_bytes) {
      if (found != nullptr && found != code->entry) {
        throw std::runtime_error(format("%s:%d: two kernels are `%s`. Give their types names",
                                        stub.file, stub.line, stub.key));
      }
      found = code->entry;
    }
  }
  if (found || stand_in) return found ? found : stand_in;
  throw std::runtime_error(
      format("%s:%d: the host launches `%s`, but the %s cores have no such kernel. Its parameters "
             "and template arguments must be the same with and without __NPU_ARCH__",
             stub.file, stub.line, stub.key, is_cube ? "cube" : "vector"));
}

}  // namespace

const KernelInfo& link_kernel(const Stub& stub, const Parameter* parameters, size_t count,
                              size_t argument_bytes) {
  const Entry cube = stub.has_cube ? find_entry(stub, true, argument_bytes) : nullptr;
  const Entry vector = stub.vectors_per_block ? find_entry(stub, false, argument_bytes) : nullptr;
  auto& named = *new std::vector<Parameter>(parameters, parameters + count + 1);
  const char* const* name = stub.parameter_names;
  for (size_t i = 0; i < count; ++i) {
    named[i].name = *name;
    if (name[1] != nullptr) ++name;  // a pack's name serves all its arguments
  }
  return *new KernelInfo{stub.name,    stub.file,      stub.line,
                         cube,         vector,         stub.vectors_per_block,
                         named.data(), stub.workspace, stub.auto_sync};
}

void called_on_host(const char* function) {
  throw std::runtime_error(format("host code called the __aicore__ function `%s`", function));
}

Configuration* Configuration::enter(Configuration* inner) { return std::exchange(current, inner); }

// <<<>>> has no result, so CANN only logs a launch that it refuses.
Configuration::~Configuration() {
  current = outer_;
  if (status_ == 0) return;
  const char* cause = aclGetRecentErrMsg();
  std::fprintf(stderr, "a launch failed with error %u: %s\n", status_, cause ? cause : "");
}

void Configuration::launch(const KernelInfo& kernel, const void* arguments, size_t bytes) {
  if (current == nullptr) {
    throw std::runtime_error(format("%s:%d: the kernel %s was called without <<<>>>", kernel.file,
                                    kernel.line, kernel.name));
  }
  current->status_ = launch_kernel(kernel, current->blocks_, current->stream_, arguments, bytes);
}

}  // namespace sim
