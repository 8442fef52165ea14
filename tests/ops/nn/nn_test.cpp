// The tuned kernels against the definitions, computed in float64 one element at a time.
#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Floats spread(const Tensor& tensor, const Shape& shape) { return to_floats(tensor.broadcast_to(shape)); }

/// The op's result, having checked that threads do not change a bit of it.
Tensor run(std::string_view op, const std::vector<Tensor>& inputs, const Attributes& attrs = {}) {
  Tensor result = evaluate(op, inputs, attrs);
  EXPECT_TRUE(identical(evaluate(op, inputs, attrs, several_threads()), result));
  return result;
}

void plain_softmax(double* x, int64_t n, int64_t stride, bool logarithm) {
  double peak = -kInfinity;
  double sum = 0;
  for (int64_t i = 0; i < n; ++i) peak = std::max(peak, x[i * stride]);
  for (int64_t i = 0; i < n; ++i) sum += std::exp(x[i * stride] - peak);
  for (int64_t i = 0; i < n; ++i) {
    const double log_weight = x[i * stride] - peak - std::log(sum);
    x[i * stride] = logarithm ? log_weight : std::exp(log_weight);
  }
}

TEST(Softmax, MatchesTheDefinitionAlongEveryAxis) {
  Random random(1);
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    for (const Shape& shape : {Shape{3, 1, 5}, {2, 7, 8}, {17, 2, 33}, {2, 70, 131}, {1, 3, 2500}}) {
      const Tensor x = random.tensor(dtype, shape, -20, 20);
      for (int axis = 0; axis < 3; ++axis) {
        for (const bool logarithm : {false, true}) {
          Floats expected = to_floats(x);
          const int64_t inner = x.stride(axis);
          for (int64_t line = 0; line < x.size() / shape[axis]; ++line)
            plain_softmax(&expected[line / inner * inner * shape[axis] + line % inner], shape[axis], inner,
                          logarithm);
          EXPECT_TRUE(close(run(logarithm ? "logSoftmax" : "softmax", {x}, {{"axis", axis}}),
                            from_floats(dtype, shape, expected), 1e-6))
              << str(shape, " axis ", axis);
        }
      }
    }
  }
}

TEST(Softmax, KeepsItsRelativeAccuracyForSmallWeights) {
  Floats x(400);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<double>(i) * -0.125;
  const Floats actual = to_floats(run("softmax", {f32({400}, x)}));
  plain_softmax(x.data(), 400, 1, false);
  for (size_t i = 0; i < x.size(); ++i) EXPECT_NEAR(actual[i] / x[i], 1, 3e-6) << i;
}

TEST(Softmax, HandlesInfinitiesAndNans) {
  const Tensor x =
      f32({4, 3}, {1e30, 1e30, -kInfinity, 0, kNan, 1, -kInfinity, -kInfinity, -kInfinity, kInfinity, 0, 0});
  const Tensor expected = f32({4, 3}, {0.5, 0.5, 0, kNan, kNan, kNan, kNan, kNan, kNan, kNan, kNan, kNan});
  EXPECT_TRUE(close(run("softmax", {x}), expected, 0));
  EXPECT_TRUE(close(run("softmax", {x.permuted({1, 0})}, {{"axis", 0}}), expected.permuted({1, 0}), 0));
  EXPECT_TRUE(close(run("logSoftmax", {f32({2}, {0, -500})}), f32({2}, {0, -500})));
  EXPECT_ERROR(run("softmax", {x}, {{"axis", 2}}), "axis 2 is out of range");
}

Tensor plain_norm(const Tensor& x, int axis, const Tensor& scale, const Tensor& bias, bool centre) {
  Floats y = to_floats(x);
  const Floats scales = scale.defined() ? spread(scale, x.shape()) : Floats(y.size(), 1);
  const Floats biases = bias.defined() ? spread(bias, x.shape()) : Floats(y.size(), 0);
  const int64_t n = element_count(x.shape().slice(axis, x.rank()));
  for (int64_t start = 0; start < x.size(); start += n) {
    double mean = 0;
    double variance = 0;
    for (int64_t i = start; centre && i < start + n; ++i) mean += y[i];
    mean /= static_cast<double>(n);
    for (int64_t i = start; i < start + n; ++i)
      variance += (y[i] - mean) * (y[i] - mean) / static_cast<double>(n);
    for (int64_t i = start; i < start + n; ++i)
      y[i] = (y[i] - mean) / std::sqrt(variance + 1e-5) * scales[i] + biases[i];
  }
  return from_floats(x.dtype(), x.shape(), y);
}

TEST(LayerNorm, MatchesTheDefinitionWithAnyBroadcast) {
  Random random(2);
  for (int trial = 0; trial < 150; ++trial) {
    const DType dtype = trial % 5 == 0 ? DType::kFloat64 : DType::kFloat32;
    const Shape shape{random.integer(1, 5), random.integer(1, 30), random.integer(1, 90)};
    const int axis = static_cast<int>(random.integer(0, 2));
    const auto parameter = [&] {
      Shape own = shape.slice(static_cast<int>(random.integer(0, 3)), 3);
      for (int64_t& size : own) size = random.integer(0, 2) == 0 ? 1 : size;
      return random.integer(0, 3) == 0 ? Tensor() : random.tensor(dtype, own);
    };
    const Tensor x = random.tensor(dtype, shape, -3, trial % 2 == 0 ? 3 : -1);
    const Tensor scale = parameter();
    const Tensor bias = parameter();
    EXPECT_TRUE(
        close(run("layerNorm", {x, scale, bias}, {{"axis", axis}}), plain_norm(x, axis, scale, bias, true)))
        << trial;
    EXPECT_TRUE(close(run("rmsNorm", {x, scale}, {{"axis", axis}}), plain_norm(x, axis, scale, {}, false)))
        << trial;
  }
}

TEST(LayerNorm, LosesNothingToALargeMean) {
  Random random(3);
  for (const int64_t n : {5, 384, 100'003}) {
    const Tensor x = random.floats({2, n}, 1e6, 1e6 + 2);
    EXPECT_TRUE(close(run("layerNorm", {x}), plain_norm(x, 1, {}, {}, true))) << n;
  }
  EXPECT_TRUE(close(run("layerNorm", {f32({3}, {1e25, 1e25, 1e25})}), f32({3}, {0, 0, 0})));
}

TEST(LayerNorm, NamesAScaleThatDoesNotFit) {
  EXPECT_ERROR(run("layerNorm", {iota({2, 3}), iota({2})}), "scale has the shape [2]", "[2, 3]");
}

Tensor plain_matmul(const Tensor& a, const Tensor& b, Shape batch) {
  const int64_t m = a.dim(-2);
  const int64_t k = a.dim(-1);
  const int64_t n = b.dim(-1);
  const auto with = [&](int64_t rows, int64_t columns) {
    Shape shape = batch;
    shape.append(Shape{rows, columns});
    return shape;
  };
  const Floats left = spread(a, with(m, k));
  const Floats right = spread(b, with(k, n));
  Floats y(element_count(with(m, n)));
  for (int64_t at = 0; at < std::ssize(y); ++at) {
    for (int64_t i = 0; i < k; ++i)
      y[at] += left[at / n * k + i] * right[(at / (m * n) * k + i) * n + at % n];
  }
  return from_floats(a.dtype(), with(m, n), y);
}

TEST(Matmul, BroadcastsBatchesOfAnyStrides) {
  Random random(4);
  for (const DType dtype : {DType::kFloat32, DType::kFloat64, DType::kInt32, DType::kInt64}) {
    for (int trial = 0; trial < 25; ++trial) {
      const int64_t k = random.integer(0, 20);
      const Tensor a = random.tensor(dtype, {2, trial % 2 == 0 ? 1 : 3, random.integer(0, 14), k}, -9, 9);
      const Tensor b = random.tensor(dtype, {trial % 3 == 0 ? 1 : 3, k, random.integer(0, 35)}, -9, 9);
      const Tensor expected = plain_matmul(a, b, {2, std::max(a.dim(1), b.dim(0))});
      EXPECT_TRUE(close(run("matmul", {a, b}), expected)) << str(a, b);
      EXPECT_TRUE(close(run("matmul", {scrambled(a, random), scrambled(b, random)}), expected)) << str(a, b);
    }
  }
}

TEST(Matmul, TakesVectorsAsNumPyDoes) {
  const Tensor vector = f32({2}, {1, 10});
  EXPECT_TRUE(identical(run("matmul", {vector, vector}), f32({}, {101})));
  EXPECT_TRUE(identical(run("matmul", {iota({3, 2}), vector}), f32({3}, {10, 32, 54})));
  EXPECT_TRUE(identical(run("matmul", {vector, iota({2, 2, 1})}), f32({2, 1}, {10, 32})));
  EXPECT_ERROR(run("matmul", {iota({2, 3}), vector}), "3 columns", "2 rows");
  EXPECT_ERROR(run("matmul", {f32({}, {1}), vector}), "expected no scalar");
}

TEST(Matmul, KeepsIntegersExact) {
  constexpr int64_t kLarge = (int64_t{1} << 60) + 1;
  EXPECT_TRUE(
      identical(run("matmul", {i64({2}, {kLarge, -1}), i64({2}, {3, 2})}), i64({}, {3 * kLarge - 2})));
}

/// For q, k and v of rank 4.
Tensor plain_attention(const std::vector<Tensor>& inputs, double scale, int64_t past) {
  const Shape from = inputs[0].shape();
  const Shape to = inputs[2].shape();
  const Floats q = to_floats(inputs[0]);
  const Floats k = to_floats(inputs[1]);
  const Floats v = to_floats(inputs[2]);
  const int64_t rows = from[0] * from[1] * from[2];
  Floats scores =
      inputs[3].defined() ? spread(inputs[3], {from[0], from[1], from[2], to[2]}) : Floats(rows * to[2]);
  Floats y(rows * to[3]);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first_key = row / from[2] / (from[1] / to[1]) * to[2];
    double* weights = scores.data() + row * to[2];
    for (int64_t j = 0; j < to[2]; ++j) {
      if (inputs[3].dtype() == DType::kBool) weights[j] = weights[j] != 0 ? 0 : -kInfinity;
      if (j > row % from[2] + past) weights[j] = -kInfinity;
      for (int64_t d = 0; d < from[3]; ++d)
        weights[j] += scale * q[row * from[3] + d] * k[(first_key + j) * from[3] + d];
    }
    if (std::all_of(weights, weights + to[2], [](double score) { return std::isinf(score); })) continue;
    plain_softmax(weights, to[2], 1, false);
    for (int64_t at = 0; at < to[2] * to[3]; ++at)
      y[row * to[3] + at % to[3]] += weights[at / to[3]] * v[first_key * to[3] + at];
  }
  return f32({from[0], from[1], from[2], to[3]}, y);
}

TEST(Attention, MatchesTheDefinitionWithMasksGroupsAndStrides) {
  Random random(5);
  for (int trial = 0; trial < 160; ++trial) {
    const int64_t batch = random.integer(1, 2);
    const int64_t groups = random.integer(1, 2);
    const int64_t heads = groups * random.integer(1, 2);
    const int64_t queries = random.integer(1, trial % 2 == 0 ? 4 : 110);
    const int64_t keys = random.integer(0, trial % 3 == 0 ? 3 : 70);
    const int64_t size = random.integer(1, 20);
    Shape mask{batch, heads, queries, keys};
    for (int64_t& length : mask) length = random.integer(0, 2) == 0 ? 1 : length;
    const int64_t kind = random.integer(0, 2);
    std::vector<Tensor> inputs{
        random.floats({batch, heads, queries, size}, -3, 3), random.floats({batch, groups, keys, size}),
        random.floats({batch, groups, keys, random.integer(1, 40)}),
        kind == 0 ? Tensor() : random.tensor(kind == 1 ? DType::kBool : DType::kFloat32, mask, 0, 1)};
    const bool causal = random.integer(0, 1) == 1;
    const int64_t past = random.integer(-60, 30) / random.integer(1, 30);
    const Attributes attrs{{"causal", causal}, {"past", past}};
    const Tensor expected = plain_attention(inputs, 1 / std::sqrt(size), causal ? past : keys);
    EXPECT_TRUE(close(run("attention", inputs, attrs), expected)) << trial;
    for (Tensor& input : inputs) input = input.defined() ? scrambled(input, random) : input;
    EXPECT_TRUE(close(run("attention", inputs, attrs), expected)) << trial;
  }
}

TEST(Attention, MergesTheSpansOfALongContext) {
  Random random(6);
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t groups = random.integer(1, 2);
    const int64_t heads = groups * random.integer(1, 5);
    const int64_t queries = random.integer(1, 3);
    const int64_t keys = trial % 4 == 0 ? 256 + trial / 4 : random.integer(2, 800);
    const int64_t size = trial % 5 == 0 ? 7 : 16 * random.integer(1, 3);
    // Whole spans are hidden, and in some trials all of them.
    const Tensor mask = random.floats({1, heads, 1, keys}, -9, 9);
    const int64_t hidden = std::min(keys, random.integer(0, 600));
    std::fill_n(mask.data<float>(), hidden, -std::numeric_limits<float>::infinity());
    const std::vector<Tensor> inputs{random.floats({1, heads, queries, size}, -3, 3),
                                     random.floats({1, groups, keys, size}),
                                     random.floats({1, groups, keys, random.integer(2, 90)}), mask};
    const int64_t past = keys - random.integer(0, trial % 3 == 0 ? keys + 2 : 3);
    const Attributes attrs{{"causal", true}, {"past", past}};
    const Tensor y = evaluate("attention", inputs, attrs);
    EXPECT_TRUE(close(y, plain_attention(inputs, 1 / std::sqrt(size), past))) << trial;
    EXPECT_TRUE(identical(evaluate("attention", inputs, attrs, several_threads()), y)) << trial;
  }
}

TEST(Attention, ZeroesTheRowsOfOneQueryAlike) {
  const Tensor keys = iota({300, 2});
  const auto first_result = [&](double mask, std::string_view zero_rows) {
    const Tensor y = evaluate("attention", {iota({1, 2}), keys, keys, f32({}, {mask})},
                              {{"zeroRows", std::string(zero_rows)}});
    return y.data<float>()[0];
  };
  EXPECT_EQ(first_result(-kInfinity, "masked"), 0);
  EXPECT_EQ(first_result(kNan, "nan"), 0);
  EXPECT_TRUE(std::isnan(first_result(kNan, "masked")));
  EXPECT_TRUE(std::isnan(first_result(-kInfinity, "none")));
}

TEST(Attention, ZeroesTheRowsThatItIsAskedTo) {
  const std::vector<Tensor> inputs{f32({3, 1}, {0, 0, kNan}), f32({2, 1}, {1, 1}), f32({2, 1}, {2, 4}),
                                   f32({3, 1}, {0, -kInfinity, 0})};
  EXPECT_TRUE(close(run("attention", inputs), f32({3, 1}, {3, 0, kNan})));
  EXPECT_TRUE(close(run("attention", inputs, {{"zeroRows", "nan"}}), f32({3, 1}, {3, 0, 0})));
  EXPECT_TRUE(close(run("attention", inputs, {{"zeroRows", "none"}}), f32({3, 1}, {3, kNan, kNan})));
}

TEST(Attention, NamesWhatDoesNotFit) {
  const Tensor q = iota({3, 2, 4});
  EXPECT_ERROR(run("attention", {q, iota({2, 5, 4}), iota({2, 5, 4})}), "k has 2 heads", "q's 3");
  EXPECT_ERROR(run("attention", {q, iota({3, 5, 3}), iota({3, 5, 4})}), "last axis of k is 3", "4");
  EXPECT_ERROR(run("attention", {q, iota({3, 5, 4}), iota({3, 6, 4})}), "length of v is 6", "5");
  EXPECT_ERROR(run("attention", {q, q, q, iota({3})}), "the scores and the mask", "[3]");
}

TEST(LinearAttention, DecaysCorrectsAndReadsItsState) {
  // One head of sizes 1. The state goes 4 -> 2 -> 2 + 1 * 0.5 * (6 - 2) = 4, then 2 -> 2 + 2 * 0.5 * (1 - 4)
  // = -1.
  const Shape shape{1, 2, 1, 1};
  const Tensor decay = f32(shape, {std::log(0.5), std::log(0.5)});
  const std::vector<Tensor> results =
      evaluate_all("linearAttention",
                   {f32(shape, {1, 3}), f32(shape, {1, 2}), f32(shape, {6, 1}), f32({1, 1, 1, 1}, {4}), decay,
                    f32({1, 2, 1}, {0.5, 0.5})},
                   {{"scale", 2.0}}, 2);
  EXPECT_TRUE(close(results[0], f32(shape, {8, -6})));
  EXPECT_TRUE(close(results[1], f32({1, 1, 1, 1}, {-1})));
}

TEST(UpdateCache, KeepsEachRowsPastThenAddsTokensThenZeros) {
  const Tensor past = f32({2, 1, 3, 1}, {1, 2, 3, 4, 5, 6});
  const Tensor update = f32({2, 1, 1, 1}, {7, 8});
  const auto updated = [&](const Ints& starts, int64_t length) {
    return evaluate("updateCache", {past, update, i64({2}, starts)}, {{"length", length}});
  };
  EXPECT_TRUE(identical(updated({3, 1}, 4), f32({2, 1, 4, 1}, {1, 2, 3, 7, 4, 8, 0, 0})));
  EXPECT_TRUE(identical(updated({0, 1}, 2), f32({2, 1, 3, 1}, {7, 0, 0, 4, 8, 0})));
  EXPECT_ERROR(updated({4, 1}, 5), "row 0", "the past holds 3");
  EXPECT_ERROR(updated({0, 2}, 2), "row 1", "total length is 2");
  EXPECT_ERROR(updated({-1, 0}, 2), "after -1");
}

}  // namespace
}  // namespace weft::testing
