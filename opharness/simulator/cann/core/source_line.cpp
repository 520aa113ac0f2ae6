#include "source_line.h"

#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <string>

namespace sim {
namespace {

std::string real_path(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

bool is_users(const std::string& file) {
  static const std::string toolkit = [] {
    Dl_info self{};
    dladdr(reinterpret_cast<const void*>(&source_line), &self);
    const std::string library = real_path(self.dli_fname);
    return library.substr(0, library.rfind("/lib64/") + 1);
  }();
  const std::string path = real_path(file);
  return (toolkit.empty() || path.rfind(toolkit, 0) != 0) && path.rfind("/usr/include/", 0) != 0 &&
         path.find("/include/c++/") == path.npos;
}

std::string quoted(const std::string& word) {
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

Site look_up(const void* code) {
  Dl_info symbol;
  link_map* object = nullptr;
  if (dladdr1(code, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) return {};
  char offset[32];
  std::snprintf(offset, sizeof offset, " %#zx", reinterpret_cast<size_t>(code) - object->l_addr);
  const std::string binary = real_path(*object->l_name ? object->l_name : "/proc/self/exe");
  FILE* frames = popen(("addr2line -i -e " + quoted(binary) + offset + " 2>&1").c_str(), "re");
  if (frames == nullptr) return {};

  static auto& files = *new std::set<std::string>;
  Site site{};
  for (char text[PATH_MAX + 64]; std::fgets(text, sizeof text, frames) != nullptr;) {
    std::string frame = text;  // "FILE:LINE", or "??:0"
    while (frame.rfind("./", 0) == 0) frame.erase(0, 2);
    const size_t colon = frame.rfind(':');
    const int line = colon == frame.npos ? 0 : std::atoi(&frame[colon + 1]);
    if (site.file == nullptr && line > 0 && is_users(frame.substr(0, colon))) {
      site = {files.insert(frame.substr(0, colon)).first->c_str(), line};
    }
  }
  pclose(frames);
  return site;
}

}  // namespace

Site source_line(const void* code) {
  static auto& mutex = *new std::mutex;
  static auto& known = *new std::map<const void*, Site>;
  const std::lock_guard<std::mutex> lock(mutex);
  const auto [entry, is_new] = known.try_emplace(code);
  if (is_new) entry->second = look_up(code);
  return entry->second;
}

}  // namespace sim
