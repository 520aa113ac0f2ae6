// What the compiler puts in and around a kernel's function, so that a call to it is a launch.
#pragma once

#include <utility>

#include "sim/launch.h"

extern "C" [[noreturn]] void opharness_sim_lacks(const char* name, const char* file, int line);

namespace sim {

// One kernel's code for one kind of core. The linker makes a table of those of a file.
struct alignas(32) Code {
  const char* key;  // the kernel's signature, or the bare name of one that is not simulated
  bool is_cube;
  Entry entry;
  size_t argument_bytes;
};

// A kernel, as the host's side of its file knows it.
struct Stub {
  const char* name;
  const char* file;
  int line;
  bool has_cube;
  int vectors_per_block;
  const char* const* parameter_names;  // ends with null
  const char* workspace;
  bool auto_sync;
  const char* key;
  const Code* code_begin;
  const Code* code_end;
};

// What stands between <<< and >>>. It is the calling thread's while it lives.
class Configuration {
 public:
  template <typename UnusedOnA2 = int>
  explicit Configuration(uint32_t blocks, UnusedOnA2 = {}, void* stream = nullptr)
      : blocks_(blocks), stream_(stream), outer_(enter(this)) {}
  Configuration(const Configuration&) = delete;
  ~Configuration();

  static void launch(const KernelInfo& kernel, const void* arguments, size_t bytes);
  uint32_t take_status() { return std::exchange(status_, 0); }

 private:
  static Configuration* enter(Configuration* inner);

  const uint32_t blocks_;
  void* const stream_;
  Configuration* const outer_;
  uint32_t status_ = 0;
};

// Stands for the body of an __aicore__ function on the host's side.
[[noreturn]] void called_on_host(const char* function);

// The result lives as long as the process. `parameters` have no names yet.
const KernelInfo& link_kernel(const Stub& stub, const Parameter* parameters, size_t count,
                              size_t argument_bytes);

template <typename... Types>
struct Layout {
  // Of an argument. One past the last gives the size of them all.
  static constexpr size_t offset(size_t index) {
    constexpr size_t sizes[] = {sizeof(Types)..., 0}, aligns[] = {alignof(Types)..., 1};
    size_t at = 0;
    for (size_t i = 0; i < index; ++i) {
      at = (at + sizes[i] + aligns[i + 1] - 1) / aligns[i + 1] * aligns[i + 1];
    }
    return at;
  }
  static constexpr size_t bytes = offset(sizeof...(Types));
};

template <typename... Types>
const KernelInfo& describe(const Stub& stub, const Types&...) {
  [[maybe_unused]] size_t index = 0;
  const Parameter parameters[] = {{nullptr, Layout<Types...>::offset(index++), sizeof(Types),
                                   std::is_pointer_v<Types>, print_as<Types>}...,
                                  {}};
  return link_kernel(stub, parameters, sizeof...(Types), Layout<Types...>::bytes);
}

template <typename... Types>
void launch_stub(const KernelInfo& kernel, const Types&... values) {
  char packed[Layout<Types...>::bytes + 1] = {};
  [[maybe_unused]] size_t index = 0;
  (__builtin_memcpy(packed + Layout<Types...>::offset(index++), &values, sizeof values), ...);
  Configuration::launch(kernel, packed, Layout<Types...>::bytes);
}

template <typename Core, typename = decltype(Core::sim_run)>
struct Unpack;
template <typename Core, typename... Types>
struct Unpack<Core, void(Types...)> {
  using Packed = Layout<std::decay_t<Types>...>;

  static void entry(const void* packed) {
    call(static_cast<const char*>(packed), std::index_sequence_for<Types...>());
  }

  template <size_t... index>
  static void call([[maybe_unused]] const char* packed, std::index_sequence<index...>) {
    [](std::decay_t<Types>... own) {
      Core::sim_run(own...);
    }(*reinterpret_cast<const std::decay_t<Types>*>(packed + Packed::offset(index))...);
  }
};

template <typename To, typename From>
void note_if_struct([[maybe_unused]] size_t index, [[maybe_unused]] From value) {
  if constexpr (std::is_pointer_v<From> && !std::is_pointer_v<To>) {
    note_struct_argument(index, value);
  }
}

// aclrtlaunch_NAME takes every pointer as void*, and a struct by its address.
template <typename To, typename From>
To from_c(From value) {
  if constexpr (std::is_pointer_v<To>) {
    return (To)value;
  } else if constexpr (std::is_pointer_v<From>) {
    return *static_cast<const To*>(value);
  } else {
    return value;
  }
}

template <typename... Types, typename... Given>
void call_from_c(void (*kernel)(Types...), Given... values) {
  [[maybe_unused]] size_t index = 0;
  (note_if_struct<std::decay_t<Types>>(index++, values), ...);
  [kernel](std::decay_t<Types>... own) { kernel(own...); }(from_c<std::decay_t<Types>>(values)...);
}

}  // namespace sim

extern "C" [[gnu::visibility("hidden")]] const sim::Code sim_code_begin[], sim_code_end[];
