// CANN's log. It goes to standard error, not to files.
#include <cstdio>
#include <cstdlib>

#include "toolchain/slog.h"

int32_t CheckLogLevel(int32_t, int32_t level) {
  const char* chosen = std::getenv("ASCEND_GLOBAL_LOG_LEVEL");
  const bool is_valid = chosen != nullptr && *chosen >= '0' && *chosen <= '4' && chosen[1] == 0;
  return level >= (is_valid ? *chosen - '0' : DLOG_ERROR) && level < DLOG_NULL;
}

void DlogVaList(int32_t module, int32_t level, const char* format, va_list values) {
  if (!CheckLogLevel(module, level)) return;
  constexpr const char* kLevels[] = {"DEBUG", "INFO", "WARNING", "ERROR"};
  char text[1024];
  std::vsnprintf(text, sizeof text, format, values);
  std::fprintf(stderr, "[%s] %s\n", kLevels[level], text);
}

void DlogRecord(int32_t module, int32_t level, const char* format, ...) {
  va_list values;
  va_start(values, format);
  DlogVaList(module, level, format, values);
  va_end(values);
}

void DlogFlush() { std::fflush(stderr); }

int32_t AlogCheckDebugLevel(uint32_t module, int32_t level) { return CheckLogLevel(module, level); }

int32_t AlogRecord(uint32_t module, uint32_t, int32_t level, const char* format, ...) {
  va_list values;
  va_start(values, format);
  DlogVaList(module, level, format, values);
  va_end(values);
  return 0;
}
