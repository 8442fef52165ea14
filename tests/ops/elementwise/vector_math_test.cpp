// The error bounds here are those that docs/numerics.md states. The reference is libm in double precision.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <vector>

#include "ops/core/tensor/scalars.h"
#include "ops/simd/math/elementwise.h"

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
    {"tan", std::tan, 4},
    {"asin", std::asin, 4},
    {"acos", std::acos, 4},
    {"atan", std::atan, 4},
    {"sinh", std::sinh, 4},
    {"cosh", std::cosh, 4},
    {"asinh", std::asinh, 4},
    {"acosh", std::acosh, 4},
    {"atanh", std::atanh, 4},
    {"erfc", std::erfc, 0.6},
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

template <class T>
double ulps_apart(T actual, long double exact) {
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(rounded) || std::isnan(actual))
    return std::isnan(rounded) == std::isnan(actual) ? 0 : HUGE_VAL;
  if (std::signbit(rounded) != std::signbit(actual)) return HUGE_VAL;
  if (std::isinf(rounded) || std::isinf(actual) || exact == 0) return actual == rounded ? 0 : HUGE_VAL;
  using Limits = std::numeric_limits<T>;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

TEST(VectorMath, Float64StaysWithinItsStatedError) {
  using Reference = long double (*)(long double);
  const std::pair<const char*, Reference> functions[] = {
      {"exp", std::exp},
      {"expm1", std::expm1},
      {"log", std::log},
      {"log1p", std::log1p},
      {"sin", std::sin},
      {"cos", std::cos},
      {"tan", std::tan},
      {"asin", std::asin},
      {"acos", std::acos},
      {"atan", std::atan},
      {"sinh", std::sinh},
      {"cosh", std::cosh},
      {"tanh", std::tanh},
      {"asinh", std::asinh},
      {"acosh", std::acosh},
      {"atanh", std::atanh},
      {"erf", std::erf},
      {"erfc", std::erfc},
      {"sigmoid", [](long double x) { return 1 / (1 + std::exp(-x)); }},
      {"softplus", [](long double x) { return x > 99 ? x : std::log1p(std::exp(x)); }}};
  std::vector<double> x{0, -0.0, 1, -1, 709.78, 710.4, -745.1, 5e-324, 1.7e308, HUGE_VAL, -HUGE_VAL, NAN};
  for (uint64_t i = 1; i < 4000; ++i) {
    const double share = static_cast<double>(i * 2654435761U % 1000003) / 500001.5 - 1;
    x.insert(x.end(), {bits_as<double>(i * 0x9e3779b97f4a7c15U), share, 30 * share, 750 * share, 1e7 * share,
                       static_cast<double>(i * i) * std::numbers::pi / 2});
  }
  std::vector<double> y(x.size());
  for (const auto& [name, reference] : functions) {
    simd::vector_loop(name, DType::kFloat64)(std::ssize(x), y.data(), RunInput<double>{x.data()});
    double worst = 0;
    size_t place = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      if (const double error = ulps_apart(y[i], reference(x[i])); error > worst)
        std::tie(worst, place) = std::pair(error, i);
    }
    EXPECT_LE(worst, 5) << name << '(' << x[place] << ") gave " << y[place];
  }
}

TEST(VectorMath, PowAndAtan2MeetEveryPairOfEdges) {
  std::vector<float> edges{NAN};
  for (const float edge :
       {0.0F, 1e-45F, 1e-20F, 0.41F, 0.5F, 1.0F, 1.7F, 2.0F, 3.0F, 17.0F, 1e10F, 2e38F, 3e38F, INFINITY})
    edges.insert(edges.end(), {edge, -edge});
  std::vector<float> y(edges.size());
  for (const float b : edges) {
    simd::vector_loop("pow")(std::ssize(y), y.data(), RunInput<float>{edges.data()}, RunInput<float>{&b, 0});
    for (size_t i = 0; i < y.size(); ++i)
      EXPECT_LE(ulps_apart(y[i], std::pow(double{edges[i]}, double{b})), 0.6) << edges[i] << " ^ " << b;
    simd::vector_loop("atan2")(std::ssize(y), y.data(), RunInput<float>{edges.data()},
                               RunInput<float>{&b, 0});
    for (size_t i = 0; i < y.size(); ++i)
      EXPECT_LE(ulps_apart(y[i], std::atan2(double{edges[i]}, double{b})), 4) << edges[i] << ", " << b;
  }
}

}  // namespace
}  // namespace weft
