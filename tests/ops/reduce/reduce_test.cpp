#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Reduction {
  const char* op;
  double start;
  double (*fold)(double, double);
};

constexpr Reduction kReductions[] = {
    {"reduceSum", 0, [](double a, double b) { return a + b; }},
    {"reduceProd", 1, [](double a, double b) { return a * b; }},
    {"reduceMin", kInf, [](double a, double b) { return std::min(a, b); }},
    {"reduceMax", -kInf, [](double a, double b) { return std::max(a, b); }},
    {"reduceLogSumExp", -kInf, [](double a, double b) { return std::log(std::exp(a) + std::exp(b)); }},
};

Tensor reduce_plainly(const Reduction& reduction, const Tensor& x, const Ints& axes) {
  Shape kept = x.shape();
  for (const int64_t axis : axes) kept[axis] = 1;
  Floats results(element_count(kept), reduction.start);
  const Floats places = to_floats(iota(kept, DType::kFloat64).broadcast_to(x.shape()));
  const Floats values = to_floats(x);
  for (size_t i = 0; i < values.size(); ++i) {
    double& result = results[static_cast<size_t>(places[i])];
    result = reduction.fold(result, values[i]);
  }
  return from_floats(x.dtype(), kept, results);
}

TEST(Reduce, MatchesAPlainFoldOverAnyAxesAndStrides) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    Shape shape;
    Ints axes;
    for (int64_t rank = random.integer(0, 4), budget = round % 7 == 0 ? 150000 : 5000; shape.size() < rank;) {
      if (random.integer(0, 1) == 0) axes.push_back(shape.size());
      shape.push_back(
          random.integer(1, std::min<int64_t>(std::array{3, 40, 700, 90000}[random.integer(0, 3)], budget)));
      budget /= shape.back();
    }
    const Reduction& reduction = kReductions[round % 5];
    const Tensor x = random.tensor(round % 3 == 0 ? DType::kFloat64 : DType::kFloat32, shape, 0.99, 1.01);
    const Tensor y = evaluate(reduction.op, {round % 4 == 0 ? scrambled(x, random) : x},
                              {{"axes", axes}, {"keepDims", true}}, several_threads());
    ASSERT_TRUE(close(y, reduce_plainly(reduction, x, axes), 2e-7))
        << str(reduction.op, " of ", x, " over ", axes);
  }
}

TEST(Reduce, SumsWithoutDrift) {
  EXPECT_TRUE(identical(evaluate("reduceMean", {f32({2000000}, Floats(2000000, 0.1))}), f32({}, {0.1})));
  EXPECT_TRUE(identical(evaluate("reduceSum", {f64({4}, {1, 1e100, 1, -1e100})}), f64({}, {2})));
  EXPECT_TRUE(identical(evaluate("reduceSum", {f64({2}, {kInf, 1})}), f64({}, {kInf})));
  EXPECT_TRUE(
      identical(evaluate("reduceMean", {i32({2}, {INT32_MAX, INT32_MAX - 2})}), i32({}, {INT32_MAX - 1})));
  EXPECT_TRUE(identical(evaluate("reduceMean", {i64({2}, {INT64_MAX / 2, INT64_MAX / 2 - 2})}),
                        i64({}, {INT64_MAX / 2 - 1})));
}

TEST(Reduce, PassesOnANaNFromAnyPlace) {
  for (const Reduction& reduction : kReductions) {
    for (int64_t place = 0; place < 19; ++place) {
      const Tensor x = iota({19, 19});
      x.data<float>()[place * 20] = NAN;
      for (const int64_t axis : {0, 1}) {
        const Floats y = to_floats(evaluate(reduction.op, {x}, {{"axes", Ints{axis}}}));
        for (int64_t i = 0; i < 19; ++i) ASSERT_EQ(std::isnan(y[i]), i == place) << reduction.op;
      }
    }
  }
}

TEST(Reduce, GivesTheIdentityForNothing) {
  const Attributes rows{{"axes", Ints{0}}};
  for (const Reduction& reduction : kReductions) {
    EXPECT_TRUE(identical(evaluate(reduction.op, {iota({0, 2})}, rows),
                          f32({2}, {reduction.start, reduction.start})));
  }
  EXPECT_TRUE(close(evaluate("reduceMean", {iota({0})}), f32({}, {kNan})));
  EXPECT_TRUE(identical(evaluate("reduceMax", {i64({0}, {})}), i64({}, {INT64_MIN})));
  EXPECT_TRUE(identical(evaluate("reduceMin", {bools({0}, {})}), bools({}, {1})));
  EXPECT_ERROR(evaluate("argMax", {iota({0, 2})}), "axis 0", "empty");
  EXPECT_ERROR(evaluate("reduceSum", {iota({2})}, {{"axes", Ints{1}}}), "axis 1");
}

TEST(Reduce, LogSumExpDoesNotOverflow) {
  const Tensor x = f32({4, 2}, {1000, 1000, -kInf, -kInf, kInf, kInf, -kInf, 3});
  EXPECT_TRUE(close(evaluate("reduceLogSumExp", {x}, {{"axes", Ints{1}}}),
                    f32({4}, {1000.693147, -kInf, kInf, 3}), 1e-7));
}

TEST(ArgMax, BreaksTiesAndPrefersNaNs) {
  Floats values(80, 0);
  values[3] = values[37] = 5;
  values[45] = values[50] = kNan;
  const Tensor x = f32({2, 40}, values);
  for (const auto& [input, axis] : {std::pair{x, 1}, std::pair{x.permuted({1, 0}), 0}}) {
    EXPECT_TRUE(identical(evaluate("argMax", {input}, {{"axis", axis}}), i64({2}, {3, 5})));
    EXPECT_TRUE(identical(evaluate("argMax", {input}, {{"axis", axis}, {"last", true}}), i64({2}, {37, 10})));
    EXPECT_TRUE(identical(evaluate("argMin", {input}, {{"axis", axis}, {"last", true}}), i64({2}, {39, 10})));
  }
}

TEST(CumSum, RunsEitherWay) {
  const Tensor x = i32({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(identical(evaluate("cumSum", {x}), i32({2, 3}, {1, 2, 3, 5, 7, 9})));
  EXPECT_TRUE(identical(evaluate("cumSum", {x}, {{"axis", 1}, {"reverse", true}}),
                        i32({2, 3}, {6, 5, 3, 15, 11, 6})));
  EXPECT_TRUE(identical(evaluate("cumProd", {x}, {{"axis", -1}, {"exclusive", true}}),
                        i32({2, 3}, {1, 1, 2, 1, 4, 20})));
}

}  // namespace
}  // namespace weft::testing
