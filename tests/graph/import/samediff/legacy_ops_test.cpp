#include <cmath>

#include "tests/graph/import/samediff/writer.h"

namespace weft::testing {
namespace {

using enum Family;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double softplus(double x) { return std::log1p(std::exp(x)); }

struct Function {
  Family family;
  int number;
  double (*reference)(double x, double y);
};
#define FORMULA(expression) \
  []([[maybe_unused]] double x, [[maybe_unused]] double y) -> double { return expression; }

// Applies each function to `xs` and `ys`. The scalar families take the first of `ys` alone.
void check(const std::vector<Function>& functions, const Floats& xs, const Floats& ys = {}) {
  for (const auto& [family, number, reference] : functions) {
    const bool takes_scalar = family == kScalar || family == kScalarBool;
    const bool gives_bool = family == kTransformBool || family == kScalarBool || family == kBroadcastBool ||
                            family == kPairwiseBool;
    const DType dtype = gives_bool ? DType::kBool : DType::kFloat32;
    const Shape shape = {std::ssize(xs)};
    Floats expected;
    for (size_t i = 0; i < xs.size(); ++i)
      expected.push_back(reference(xs[i], ys.empty() ? 0 : ys[takes_scalar ? 0 : i]));
    FlatNode node{.family = family, .number = number, .types = {dtype}};
    std::vector<Tensor> inputs = {f32(shape, xs)};
    if (takes_scalar) node.scalar = f64({}, {ys[0]});
    if (!takes_scalar && !ys.empty()) inputs.push_back(f32(shape, ys));
    EXPECT_TRUE(close(run_op(node, inputs), from_floats(dtype, shape, expected)))
        << "family " << static_cast<int>(family) << ", op " << number;
  }
}

TEST(LegacyOps, Transform) {
  check({{kTransformFloat, 1, FORMULA(std::sqrt(x))},
         {kTransformFloat, 3, FORMULA(1 / std::sqrt(x))},
         {kTransformSame, 0, FORMULA(std::abs(x))},
         {kTransformSame, 1, FORMULA(x < 0 ? -1 : 1)},
         {kTransformSame, 3, FORMULA(-x)},
         {kTransformSame, 4, FORMULA(std::round(x))},
         {kTransformSame, 6, FORMULA(std::pow(x, 3))},
         {kTransformSame, 7, FORMULA(1 - x)},
         {kTransformSame, 11, FORMULA(1 / x)},
         {kTransformSame, 12, FORMULA(std::pow(x, 2))},
         {kTransformSame, 15, FORMULA(x)},
         {kTransformSame, 17, FORMULA(std::ceil(x))},
         {kTransformSame, 18, FORMULA(std::floor(x))},
         {kTransformAny, 0, FORMULA(x)},
         {kTransformStrict, 22, FORMULA(std::cos(x))},
         {kTransformStrict, 23, FORMULA(std::exp(x))},
         {kTransformStrict, 24, FORMULA(std::log(x))},
         {kTransformStrict, 26, FORMULA(sigmoid(x))},
         {kTransformStrict, 27, FORMULA(std::sin(x))},
         {kTransformStrict, 28, FORMULA(softplus(x))},
         {kTransformStrict, 29, FORMULA(std::tanh(x))},
         {kTransformStrict, 30, FORMULA(std::acos(x))},
         {kTransformStrict, 31, FORMULA(std::asin(x))},
         {kTransformStrict, 32, FORMULA(std::atan(x))},
         {kTransformStrict, 33, FORMULA(std::fmax(-1, std::fmin(x, 1)))},
         {kTransformStrict, 34, FORMULA(x / (1 + std::abs(x)))},
         {kTransformStrict, 36, FORMULA(std::fmax(0, std::fmin(0.2 * x + 0.5, 1)))},
         {kTransformStrict, 39, FORMULA(std::sinh(x))},
         {kTransformStrict, 40, FORMULA(std::cosh(x))},
         {kTransformStrict, 41, FORMULA(std::tan(x))},
         {kTransformStrict, 42, FORMULA(1.050701 * (x > 0 ? x : 1.673263 * std::expm1(x)))},
         {kTransformStrict, 43, FORMULA(sigmoid(x) * x)},
         {kTransformStrict, 44, FORMULA(std::log1p(x))},
         {kTransformStrict, 45, FORMULA(std::erf(x))},
         {kTransformStrict, 46, FORMULA(std::acosh(x))},
         {kTransformStrict, 47, FORMULA(std::asinh(x))},
         {kTransformStrict, 48, FORMULA(std::rint(x))},
         {kTransformStrict, 49, FORMULA(std::log(sigmoid(x)))},
         {kTransformStrict, 50, FORMULA(std::erfc(x))},
         {kTransformStrict, 51, FORMULA(std::expm1(x))},
         {kTransformStrict, 52, FORMULA(std::atanh(x))},
         {kTransformStrict, 53, FORMULA(sigmoid(1.702 * x) * x)},
         {kTransformStrict, 57, FORMULA(std::tanh(softplus(x)) * x)}},
        {-2.5, -0.75, 0.25, 0.5, 3.5});
  check({{kTransformBool, 1, FORMULA(std::isinf(x))},
         {kTransformBool, 2, FORMULA(std::isnan(x))},
         {kTransformBool, 3, FORMULA(std::isfinite(x))},
         {kTransformBool, 7, FORMULA(x == 0)}},
        {0, 1, -INFINITY, NAN});
}

TEST(LegacyOps, CombineTwoOperands) {
  check({{kScalar, 0, FORMULA(x + y)},
         {kScalar, 1, FORMULA(x - y)},
         {kScalar, 2, FORMULA((x * y))},
         {kScalar, 3, FORMULA(x / y)},
         {kScalar, 4, FORMULA(y / x)},
         {kScalar, 5, FORMULA(y - x)},
         {kScalar, 6, FORMULA(std::fmax(x, y))},
         {kScalar, 7, FORMULA(x > 0 ? x : y * std::expm1(x))},
         {kScalar, 13, FORMULA(std::fmin(x, y))},
         {kScalar, 20, FORMULA(std::floor(x / y))},
         {kScalar, 21, FORMULA(x - y * std::floor(x / y))},
         {kScalar, 31, FORMULA(std::pow(x, y))},
         {kScalar, 35, FORMULA(x > 0 ? x : y * x)},
         {kScalar, 39, FORMULA(std::fmax(x, y))},
         {kScalar, 40, FORMULA(std::fmin(std::fmax(x, y), 6))},
         {kBroadcast, 0, FORMULA(x + y)},
         {kBroadcast, 1, FORMULA(x - y)},
         {kBroadcast, 2, FORMULA((x * y))},
         {kBroadcast, 3, FORMULA(x / y)},
         {kBroadcast, 4, FORMULA(y / x)},
         {kBroadcast, 5, FORMULA(y - x)},
         {kBroadcast, 7, FORMULA(std::pow(x, y))},
         {kBroadcast, 13, FORMULA(std::fmin(x, y))},
         {kBroadcast, 14, FORMULA(std::fmax(x, y))},
         {kPairwise, 0, FORMULA(x + y)},
         {kPairwise, 1, FORMULA(y)},
         {kPairwise, 2, FORMULA(x / y)},
         {kPairwise, 3, FORMULA((x * y))},
         {kPairwise, 4, FORMULA(std::pow(x, y))},
         {kPairwise, 5, FORMULA(y - x)},
         {kPairwise, 6, FORMULA(x - y)},
         {kPairwise, 7, FORMULA(std::fmax(x, y))},
         {kPairwise, 8, FORMULA(std::fmin(x, y))},
         {kPairwise, 11, FORMULA(y / x)}},
        {-2.5, 0.75, 7}, {2, -3, 0.5});
  for (const Family family : {kScalarBool, kBroadcastBool, kPairwiseBool}) {
    check({{family, 0, FORMULA(x == y)},
           {family, 1, FORMULA(x > y)},
           {family, 2, FORMULA(x < y)},
           {family, 4, FORMULA(x >= y)},
           {family, 6, FORMULA(x != y)},
           {family, 7, FORMULA(x != 0 && y != 0)},
           {family, 8, FORMULA(x != 0 || y != 0)},
           {family, 9, FORMULA((x != 0) != (y != 0))},
           {family, 11, FORMULA(x <= y)}},
          {0.1, 0, 2, 0}, {0.1, 3, 0, 0});
  }
}

TEST(LegacyOps, TakeTheirSecondOperandFromWhereItIs) {
  EXPECT_TRUE(close(run_op({.scalar = f32({}, {1}), .family = kScalar}, {iota({2}), f32({}, {5})}),
                    f32({2}, {5, 6})));
  EXPECT_TRUE(close(run_op({.dimensions = {0}, .family = kBroadcast}, {iota({2, 2}), f32({2}, {10, 20})}),
                    f32({2, 2}, {10, 11, 22, 23})));
}

TEST(LegacyOps, ReduceRows) {
  struct Row {
    Family family;
    int number;
    Floats expected;
  };
  const std::vector<Row> rows = {{kReduceFloat, 0, {1, 1}},
                                 {kReduceFloat, 1, {11.0 / 3, 5.0 / 3}},
                                 {kReduceFloat, 2, {11, 5}},
                                 {kReduceFloat, 3, {std::sqrt(45), std::sqrt(17)}},
                                 {kReduceFloat, 4, {5, 4}},
                                 {kReduceFloat, 7, {45, 17}},
                                 {kReduceSame, 0, {3, 3}},
                                 {kReduceSame, 1, {5, 4}},
                                 {kReduceSame, 2, {-4, -1}},
                                 {kReduceSame, 3, {-40, 0}},
                                 {kReduceSame, 4, {11, 5}},
                                 {kReduceSame, 5, {5, 4}},
                                 {kReduceSame, 6, {2, 0}},
                                 {kReduceLong, 0, {3, 2}},
                                 {kReduceLong, 1, {0, 1}},
                                 {kReduceBool, 0, {1, 1}},
                                 {kReduceBool, 1, {1, 0}},
                                 {kIndexReduce, 0, {2, 1}},
                                 {kIndexReduce, 1, {1, 2}},
                                 {kIndexReduce, 2, {2, 1}},
                                 {kIndexReduce, 3, {0, 0}},
                                 {kSummaryStats, 0, {21, 7}},
                                 {kSummaryStats, 1, {std::sqrt(21), std::sqrt(7)}},
                                 {kReducePairs, 0, {10, 6}},
                                 {kReducePairs, 1, {std::sqrt(42), std::sqrt(14)}},
                                 {kReducePairs, 2, {3 / std::sqrt(135), 3 / std::sqrt(51)}},
                                 {kReducePairs, 3, {3, 3}}};
  for (const auto& [family, number, expected] : rows) {
    const DType dtype = family == kReduceBool                             ? DType::kBool
                        : family == kReduceLong || family == kIndexReduce ? DType::kInt64
                                                                          : DType::kFloat32;
    std::vector<Tensor> inputs = {f32({2, 3}, {2, -4, 5, 0, 4, -1})};
    if (family == kReducePairs) inputs.push_back(f32({2, 3}, Floats(6, 1)));
    EXPECT_TRUE(close(
        run_op({.flags = {0, 1}, .dimensions = {1}, .family = family, .number = number, .types = {dtype}},
               inputs),
        from_floats(dtype, {2}, expected)))
        << "family " << static_cast<int>(family) << ", op " << number;
  }
}

TEST(LegacyOps, FindTheirAxes) {
  const Tensor x = iota({2, 3});
  EXPECT_TRUE(close(run_op({.dimensions = {INT32_MAX}, .family = kReduceSame}, {x}), f32({}, {15})));
  EXPECT_TRUE(close(run_op({.flags = {1}, .family = kReduceSame}, {x}), f32({1, 1}, {15})));
  EXPECT_TRUE(
      close(run_op({.dimensions = {1}, .family = kReduceSame}, {x, i32({1}, {0})}), f32({3}, {3, 5, 7})));
  EXPECT_TRUE(close(run_op({.family = kReduceSame}, {x, i32({0}, {})}), x));
  EXPECT_TRUE(close(run_op({.family = kIndexReduce, .types = {DType::kInt64}}, {x}), i64({}, {5})));
  EXPECT_TRUE(
      close(run_op({.flags = {1}, .dimensions = {0, 2}, .family = kIndexReduce, .types = {DType::kInt64}},
                   {f32({2, 2, 2}, {0, 0, 0, 9, 9, 0, 0, 0})}),
            i64({1, 2, 1}, {2, 1})));
  EXPECT_TRUE(close(run_op({.ints = {0}, .family = kSummaryStats}, {iota({2})}), f32({}, {0.25})));
}

TEST(LegacyOps, DrawRandomNumbers) {
  const auto mean_of = [](int number, const Floats& parameters) {
    FlatFile file;
    file.constant("shape", i32({2}, {100, 100}));
    file.add("y", {"shape"}, {.reals = parameters, .family = kRandom, .number = number});
    const Tensor y = run_graph(file.load(), {})[0];
    EXPECT_EQ(y.shape(), (Shape{100, 100}));
    return to_floats(evaluate("reduceMean", {y}))[0];
  };
  EXPECT_NEAR(mean_of(0, {2, 4}), 3, 0.05);
  EXPECT_NEAR(mean_of(6, {-5, 0.5}), -5, 0.05);
  EXPECT_NEAR(mean_of(7, {0.2}), 0.2, 0.05);
  EXPECT_TRUE(close(run_op({.family = kRandom, .number = 4}, {f32({}, {1}), f32({}, {2}), i32({}, {3})}),
                    f32({3}, {1, 1.5, 2})));
}

}  // namespace
}  // namespace weft::testing
