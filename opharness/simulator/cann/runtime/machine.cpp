#include "machine.h"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "sim/runtime.h"

namespace sim {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kGiB = size_t{1} << 30;

constexpr Chip kChips[] = {
    {"Ascend910B1", 24, 48, 1850, 192 * kMiB, 64 * kGiB},
    {"Ascend910B2", 24, 48, 1800, 192 * kMiB, 64 * kGiB},
    {"Ascend910B3", 20, 40, 1800, 192 * kMiB, 64 * kGiB},
    {"Ascend910B4", 20, 40, 1500, 96 * kMiB, 32 * kGiB},
    {"Ascend910_9362", 20, 40, 1500, 168 * kMiB, 64 * kGiB},
    {"Ascend910_9372", 20, 40, 1800, 192 * kMiB, 64 * kGiB},
    {"Ascend910_9381", 24, 48, 1800, 192 * kMiB, 64 * kGiB},
    {"Ascend910_9382", 24, 48, 1800, 192 * kMiB, 64 * kGiB},
    {"Ascend910_9391", 24, 48, 1850, 192 * kMiB, 64 * kGiB},
    {"Ascend910_9392", 24, 48, 1850, 192 * kMiB, 64 * kGiB},
};

const char* setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

// Reads "0,2,3" as CANN does: up to the first item that is not a number.
std::vector<int> parse_ids(const char* text) {
  std::vector<int> ids;
  while (std::isdigit(static_cast<unsigned char>(*text))) {
    char* end = nullptr;
    const long id = std::strtol(text, &end, 10);
    if (*end != ',' && *end != '\0' && *end != '\n') break;
    ids.push_back(static_cast<int>(std::min(id, 1L << 20)));
    text = *end == ',' ? end + 1 : end;
  }
  return ids;
}

std::vector<int> find_visible_cards() {
  const int installed = std::atoi(setting("OPHARNESS_SIM_CARDS", "2"));
  std::vector<int> cards;
  const char* chosen = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
  if (chosen == nullptr) {
    for (int card = 0; card < installed; ++card) cards.push_back(card);
    return cards;
  }
  for (int card : parse_ids(chosen)) {
    if (card >= installed) break;
    if (!cards.empty() && card <= cards.back()) return {};
    cards.push_back(card);
  }
  return cards;
}

const std::vector<int>& visible_cards() {
  static const auto* cards = new std::vector<int>(find_visible_cards());
  return *cards;
}

const Chip& find_chip() {
  const char* name = setting("OPHARNESS_SIM_CHIP", "Ascend910B4");
  for (const Chip& known : kChips) {
    if (std::strcmp(known.name, name) == 0) return known;
  }
  std::fprintf(stderr, "simulator: OPHARNESS_SIM_CHIP=%s is not a chip that it knows\n", name);
  std::_Exit(2);
}

}  // namespace

const Chip& chip() {
  static const Chip& chosen = find_chip();
  return chosen;
}

bool wall_clock() {
  static const bool wall = std::strcmp(setting("OPHARNESS_SIM_CLOCK", "model"), "wall") == 0;
  return wall;
}

bool is_debugged() {
  static const bool debugged = [] {
    int tracer = 0;
    if (FILE* file = std::fopen("/proc/self/status", "re")) {
      for (char line[256]; std::fgets(line, sizeof line, file);)
        std::sscanf(line, "TracerPid: %d", &tracer);
      std::fclose(file);
    }
    return tracer != 0 && std::strcmp(setting("OPHARNESS_SIM_DEBUG", ""), "1") == 0;
  }();
  return debugged;
}

int device_count() { return static_cast<int>(visible_cards().size()); }

bool is_dead(int device) {
  static const char* const source = strdup(setting("OPHARNESS_SIM_DEAD_CARDS", ""));
  if (*source == '\0') return false;
  // A path is read each time, so that a card can die in the middle of a run.
  char line[256] = "";
  if (FILE* file = *source == '/' ? std::fopen(source, "re") : nullptr) {
    if (std::fgets(line, sizeof line, file) == nullptr) line[0] = '\0';
    std::fclose(file);
  }
  const std::vector<int> dead = parse_ids(*source == '/' ? line : source);
  return std::count(dead.begin(), dead.end(), visible_cards()[device]) > 0;
}

}  // namespace sim
