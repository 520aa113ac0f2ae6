// Most functions give their formula, rounded once, where a card gives a polynomial.
#include "ascendc/high_level/math.h"

#include "call.h"
#include "sim/rounding.h"

namespace sim::library {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

// The arithmetic of one step.
struct Steps {
  double operator()(double x) const { return rounded(type, x).value; }
  double exp_plus_one(double x) const { return (*this)(1 + (*this)(std::exp((*this)(x)))); }
  double over(double a, double b) const {
    return (*this)(by_reciprocal ? a * (*this)(rough_inverse(b)) : a / b);
  }

  Type type = type_of<float>();
  bool by_reciprocal = false;
};

// x * sigmoid(y), with no exponent above 0.
double gelu(double x, Steps in) {
  const double cubic = in(in(in(x * x) * x) * in(0.044715));
  const double y = in(in(x + cubic) * in(1.5957691216057308));
  return in.over(x, in.exp_plus_one(-std::abs(y))) * in(std::exp(smaller(y, 0.0)));
}

double quadratic_gelu(double x, Steps in) {
  const double gap = in(smaller(std::abs(in(x * in(0.7071))), in(1.769)) - in(1.769));
  const double rise = in(in(in(gap * gap) * in(-0.1444)) + 0.5), off_zero = in(x + in(1e-12));
  return x * in(in(rise * in.over(off_zero, std::abs(off_zero))) + 0.5);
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
  double (*formula)(double a, double b, double s, Steps in);
};

#define SIM_ROW(name, cycles, of_half, of_float, reusing, in_place, formula) \
  {cycles, in_place,                                                         \
   [](double a, [[maybe_unused]] double b, [[maybe_unused]] double s,        \
      [[maybe_unused]] Steps in) -> double { return formula; }},
constexpr Row kRows[] = {SIM_MATH_FUNCTIONS(SIM_ROW)};

bool ends_with_barrier(Function function, bool of_half) {
  switch (function) {
    case Function::Acos:
    case Function::Log:
    case Function::Log10:
    case Function::ClampMax:
    case Function::ClampMin:
      return false;
    case Function::Log2:
    case Function::Floor:
    case Function::Round:
      return of_half;
    case Function::Atanh:
      return !of_half;
    default:
      return true;
  }
}

}  // namespace

void math(const Caller& caller, Function function, const Tensor& dst, const Tensor& a,
          const Tensor& b, float scalar, Extent extent, MathOptions options) {
  const bool reuse = options.reuse;
  const Row& row = kRows[static_cast<int>(function)];
  const bool plain_exp = function == Function::Exp && scalar == 0;
  const uint32_t count = extent.of(a), size = a.element();
  const InPlace in_place =
      row.in_place == kOnlyHalf ? (size == 2 ? kWorks : kBreaks) : row.in_place;
  const Steps steps{options.high_precision ? type_of<float>() : a.type, options.high_performance};
  Call call(caller, plain_exp ? kAllowed : in_place);
  call.ends_with_barrier = !plain_exp && ends_with_barrier(function, size == 2);
  Reals x = call.load(a, 0, count);
  const Reals y = b ? call.load(b, 0, count) : Reals(count);
  for (uint32_t i = 0; i < count; ++i) {
    x[i] = from(x[i], y[i], row.formula(x[i].value, y[i].value, scalar, steps));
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
