// The pipes of one core: which instructions are sure to precede which, and when each pipe is free.
#pragma once

#include <algorithm>
#include <array>

#include "model.h"
#include "sim/instruction.h"

namespace sim {

constexpr int kPipes = PIPE_ALL;

inline const char* pipe_name(pipe_t pipe) {
  constexpr const char* kNames[] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX", "ALL"};
  return kNames[pipe];
}

// A vector clock with a time: what a flag carries from one pipe to another.
struct Moment {
  std::array<int32_t, kPipes> ticks{};  // each pipe's last instruction that has finished
  double cycle = 0;

  void join(const Moment& other) {
    for (int pipe = 0; pipe < kPipes; ++pipe)
      ticks[pipe] = std::max(ticks[pipe], other.ticks[pipe]);
    cycle = std::max(cycle, other.cycle);
  }
};

class Pipes {
 public:
  // Ticks run on from block to block, so what an earlier block left in the shadows is just old.
  void start(double cycle) {
    last_.fill(tick_);
    done_.fill(cycle);
    spent_.fill(0);
    next_.fill({last_, cycle});
  }

  // The scalar pipe issues everything, so whatever it has waited for precedes every instruction.
  int32_t issue(pipe_t pipe) {
    next_[PIPE_S].cycle += model::kIssueCycles;
    spent_[PIPE_S] += model::kIssueCycles;
    next_[pipe].join(next_[PIPE_S]);
    spend(pipe, pipe == PIPE_S ? 0 : model::kStartCycles, 0);
    return last_[pipe] = ++tick_;
  }

  void spend(pipe_t pipe, double cycles, double latency) {
    next_[pipe].cycle += cycles;
    spent_[pipe] += cycles;
    done_[pipe] = std::max(done_[pipe], next_[pipe].cycle + latency);
  }

  // The moment when all that `pipe` has been given is done.
  Moment signal(pipe_t pipe) const {
    Moment moment = next_[pipe];
    moment.join(next_[PIPE_S]);
    moment.ticks[pipe] = last_[pipe];
    moment.cycle = std::max(moment.cycle, done_[pipe]);
    return moment;
  }

  void wait(pipe_t pipe, const Moment& moment) { next_[pipe].join(moment); }
  void order(pipe_t from, pipe_t to) { wait(to, signal(from)); }

  void drain() {
    for (int pipe = 0; pipe < kPipes; ++pipe) order(pipe_t(pipe), PIPE_S);
  }

  // The last instruction of `other` that is sure to finish before `pipe` starts its next.
  int32_t finished(pipe_t other, pipe_t pipe) const { return next_[pipe].ticks[other]; }
  bool busy(pipe_t other, pipe_t pipe) const { return last_[other] > finished(other, pipe); }
  int32_t tick() const { return tick_; }
  double scalar_cycle() const { return next_[PIPE_S].cycle; }
  double free_at(pipe_t pipe) const { return next_[pipe].cycle; }
  double done(pipe_t pipe) const { return done_[pipe]; }
  double spent(pipe_t pipe) const { return spent_[pipe]; }  // in this block

 private:
  int32_t tick_ = 0;
  std::array<int32_t, kPipes> last_{};
  std::array<double, kPipes> done_{}, spent_{};
  std::array<Moment, kPipes> next_{};  // what precedes each pipe's next instruction
};

}  // namespace sim
