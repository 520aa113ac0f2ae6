// Each function gives its formula, rounded once, where a card gives an approximation.
#include "ascendc/high_level/math.h"

#include "call.h"

namespace sim::library {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double gelu(double x) { return x * logistic(1.5957691216057308 * (x + 0.044715 * x * x * x)); }

double quadratic_gelu(double x) {
  const double gap = smaller(std::abs(0.7071 * x), 1.769) - 1.769;
  return x * (std::copysign(0.5 - 0.1444 * gap * gap, x) + 0.5);
}

// The series is for the fraction alone.
double taylor_exp(double x, int terms) {
  if (terms == 0) return std::exp(x);
  const double whole = std::floor(x);
  double series = 1;
  for (int i = terms; i > 0; --i) series = 1 + series * (x - whole) / i;
  return std::exp(whole) * series;
}

struct Row {
  double cycles;
  InPlace in_place;
  double (*formula)(double a, double b, double s);
};

#define SIM_ROW(name, cycles, of_half, of_float, reusing, in_place, formula)      \
  {cycles, in_place,                                                              \
   [](double a, [[maybe_unused]] double b, [[maybe_unused]] double s) -> double { \
     return formula;                                                              \
   }},
constexpr Row kRows[] = {SIM_MATH_FUNCTIONS(SIM_ROW)};

}  // namespace

void math(const Caller& caller, Function function, const Tensor& dst, const Tensor& a,
          const Tensor& b, float scalar, Extent extent, bool reuse) {
  const Row& row = kRows[static_cast<int>(function)];
  const bool plain_exp = function == Function::Exp && scalar == 0;
  const uint32_t count = extent.of(a), size = a.element();
  Call call(caller, plain_exp ? kAllowed : row.in_place);
  Reals x = call.load(a, 0, count);
  const Reals y = b ? call.load(b, 0, count) : Reals(count);
  for (uint32_t i = 0; i < count; ++i) {
    x[i] = from(x[i], y[i], row.formula(x[i].value, y[i].value, scalar));
  }
  Copies copies = plain_exp ? Copies{0} : copies_for(function, size, reuse);
  if (!plain_exp && copies.factor < copies_for(function, size, false).factor) call.spoil(a, count);
  call.store(dst, 0, x);

  // CANN's minimum is for a repeat at a time, and less does for a source that is shorter.
  const uint64_t bytes = round_up(count, 32) * size;
  TmpSize need = math_tmp(function, count, size, reuse);
  if (bytes < copies.floor || plain_exp)
    need = {std::min(need.least, copies.factor * bytes + copies.extra)};
  call.finish(need, uint64_t{count} * size, plain_exp ? 2 : row.cycles,
              std::max(copies.factor * size / 4, 1u));
}

}  // namespace sim::library
