// Where one launch's modelled time goes. It exists only while the harness asks for it.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "launch_time.h"
#include "pipes.h"

namespace sim {

struct Launch;

class Profile {
 public:
  static std::unique_ptr<Profile> if_wanted(const Launch& launch);

  void start_core(const Core& core, double cycle);
  void end_core(const Core& core);

  // After an instruction has been issued, and after each cost that it adds.
  void issue(const Instruction& op);
  void spend(const Instruction& op);
  void move(const Instruction& op, bool is_read, const void* address, size_t bytes);

  void add_buffers(const Instruction& op, const Local& first, uint32_t count);
  void take_buffer(const Core& core, const Local& first, double waited);

  // Leaves it, as JSON, for the harness to take.
  void finish(const LaunchTime& time) const;

 private:
  // Disjoint ranges of addresses, by their starts.
  class Ranges {
   public:
    size_t add(uintptr_t begin, uintptr_t end);  // gives how many bytes were new

   private:
    std::map<uintptr_t, uintptr_t> ends_;
  };

  struct Line {
    Site site;
    const char* name;
    pipe_t pipe;
    uint64_t calls = 0, rows = 0, read = 0, written = 0, read_again = 0;
    double cycles = 0;
  };

  struct Buffers {
    Site site;
    int kind;
    uint32_t count, bytes, end;
    uint64_t uses = 0;
    double waited = 0;
  };

  // A core of the chip, which may run one block after another.
  struct Lane {
    bool cube = false;
    uint32_t blocks = 0;
    double end = 0;
    std::array<double, kPipes> busy{}, stalled{};
    size_t events = 0;
  };

  struct Running {
    size_t lane;
    double start;
    std::array<double, kPipes> counted{};  // of each pipe's busy cycles, those given to a line
    std::array<int, kPipes> event;         // each pipe's latest, or -1
    std::map<std::pair<int, uint32_t>, size_t> buffers;  // by their kind and first address
    Ranges read;
  };

  struct Event {
    size_t lane, line;
    double start, cycles;
  };

  Profile(const Launch& launch, bool detailed);
  Running& running_on(const Core& core);
  size_t line_of(const Instruction& op);

  static constexpr size_t kGuesses = 4093;

  const Launch& launch_;
  const bool detailed_;  // with a timeline, and with the addresses that it reached
  std::array<size_t, kGuesses> guesses_{};  // where in `lines_` an instruction may be, by its hash
  std::vector<Line> lines_;
  std::vector<Buffers> buffers_;
  std::vector<Lane> lanes_;
  std::map<int, Running> running_;
  std::pair<int, Running*> latest_;
  std::vector<Event> events_;
  Ranges read_, written_;
  uint64_t distinct_read_ = 0, distinct_written_ = 0;
  bool dropped_events_ = false;
};

}  // namespace sim
