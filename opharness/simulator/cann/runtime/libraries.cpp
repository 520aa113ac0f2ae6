#include "libraries.h"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <cstdint>

#include "missing.h"

namespace sim {

bool has_started = false;
[[gnu::constructor]] static void start() { has_started = true; }

std::string_view library_at(const void* code) {
  struct Search {
    uintptr_t address;
    const char* found;
  } search{reinterpret_cast<uintptr_t>(code), ""};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* data) -> int {
        auto& search = *static_cast<Search*>(data);
        const bool holds =
            std::any_of(library->dlpi_phdr, library->dlpi_phdr + library->dlpi_phnum, [&](auto& s) {
              return s.p_type == PT_LOAD &&
                     search.address - library->dlpi_addr - s.p_vaddr < s.p_memsz;
            });
        if (holds) search.found = library->dlpi_name;
        return holds;
      },
      &search);
  return search.found;
}

bool is_system(std::string_view library) {
  const auto names = {"/ld-",        "/libc.",     "/libc-",    "/libdl.",      "/libdl-",
                      "/libpthread", "/libstdc++", "/libgcc_s", "/libascendcl."};
  const std::string_view file = library.substr(std::min(library.rfind('/'), library.size()));
  return std::any_of(names.begin(), names.end(), [&](auto n) { return file.rfind(n, 0) == 0; });
}

bool is_torch(std::string_view library) {
  return library.find("/torch/lib/") != library.npos ||
         library.find("/torch_npu/lib/") != library.npos ||
         library.find("/torch_npu/_C.") != library.npos;
}

bool is_asked_by_torch_npu() {
  std::string_view asker;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& library = *static_cast<std::string_view*>(data);
        library = library_at(reinterpret_cast<const void*>(_Unwind_GetIP(frame)));
        return is_system(library) ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &asker);
  return is_torch(asker) && asker.find("/torch_npu/") != asker.npos;
}

}  // namespace sim
