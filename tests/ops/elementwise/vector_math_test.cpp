// The error bounds here are those that docs/numerics.md states. The reference is libm in double precision.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <vector>

#include "ops/core/scalars.h"
#include "ops/simd/elementwise.h"

namespace weft {
namespace {

struct Function {
  const char* name;
  double (*reference)(double);
  double ulps;
  /// Whether the unit is the last place of x, and not of the result.
  bool relative_to_argument = false;
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return x > 700 ? x : std::log1p(std::exp(x)); }
double gelu(double x) { return x * (std::erfc(-x / std::numbers::sqrt2) / 2); }
double gelu_tanh(double x) {
  return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

constexpr Function kFunctions[] = {
    {"exp", std::exp, 1.1},
    {"expm1", std::expm1, 2},
    {"log", std::log, 1.1},
    {"log1p", std::log1p, 1.5},
    {"sin", std::sin, 2.5},
    {"cos", std::cos, 2.5},
    {"tanh", std::tanh, 3},
    {"erf", std::erf, 1.5},
    {"sigmoid", sigmoid, 2.5},
    {"softplus", softplus, 2.5},
    {"rsqrt", [](double x) { return 1 / std::sqrt(x); }, 1.5},
    {"sqrt", std::sqrt, 0.5},
    {"floor", std::floor, 0},
    {"ceil", std::ceil, 0},
    {"round", std::nearbyint, 0},
    {"silu", [](double x) { return x * sigmoid(x); }, 2.5, true},
    {"mish", [](double x) { return x * std::tanh(softplus(x)); }, 3.5, true},
    {"gelu", gelu, 3.5, true},
    {"geluTanh", gelu_tanh, 2.5, true},
};

// Floats of every magnitude, then every edge with both signs.
std::vector<float> arguments() {
  const uint64_t step =
      std::getenv("WEFT_SLOW_TESTS") != nullptr ? 251 : 32749;  // NOLINT(concurrency-mt-unsafe)
  std::vector<float> values;
  for (uint64_t bits = 0; bits >> 32U == 0; bits += step) {
    const auto value = bits_as<float>(static_cast<uint32_t>(bits));
    if (!std::isnan(value)) values.push_back(value);
  }
  using Limits = std::numeric_limits<float>;
  for (const float edge :
       {0.0F, Limits::denorm_min(), Limits::min(), 0.5F, 1.0F, 1.5F, 2.5F, 88.72283F, 88.72284F, 103.9F,
        104.0F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {edge, -edge});
  }
  for (int quarter = 1; quarter < 70000; quarter += 7)
    values.push_back(static_cast<float>(quarter * std::numbers::pi / 2));
  return values;
}

double error_in_ulps(const Function& function, float x, float actual) {
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  const double exact = function.reference(x);
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) == std::isnan(actual) ? 0 : kWrong;
  if (std::signbit(exact) != std::signbit(actual)) return kWrong;
  if (std::isinf(actual) || exact == 0) return actual == static_cast<float>(exact) ? 0 : kWrong;
  const int exponent = std::max(std::ilogb(function.relative_to_argument ? x : exact), -126);
  return std::ldexp(std::abs(actual - exact), 23 - exponent);
}

TEST(VectorMath, StaysWithinItsStatedError) {
  const std::vector<float> x = arguments();
  std::vector<float> y(x.size());
  for (const Function& function : kFunctions) {
    simd::vector_loop(function.name)(std::ssize(x), y.data(), RunInput<float>{x.data()});
    double worst = 0;
    size_t place = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double error = error_in_ulps(function, x[i], y[i]);
      if (error <= worst) continue;
      worst = error;
      place = i;
    }
    RecordProperty(function.name, std::to_string(worst));
    EXPECT_LE(worst, function.ulps) << function.name << '(' << x[place] << ") gave " << y[place];
  }
}

}  // namespace
}  // namespace weft
