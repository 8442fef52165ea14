#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/builder.h"
#include "ops/core/registry.h"
#include "ops/core/validate.h"
#include "ops/random/request.h"
#include "runtime/context.h"
#include "runtime/model.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

constexpr int64_t kSamples = 50000;

Tensor draw(const char* op, DType dtype, int64_t count, Attributes attrs = {}) {
  return evaluate(op, {}, attrs.set("shape", Ints{count}).set("dtype", dtype).set("seed", 7));
}

// Kolmogorov and Smirnov's statistic, which a true sample keeps under 1.95 in 999 tries of 1000.
double distance_from(const Tensor& sample, double (*cdf)(double)) {
  Floats values = to_floats(sample);
  std::sort(values.begin(), values.end());
  const auto count = static_cast<double>(values.size());
  double largest = 0;
  for (size_t i = 0; i < values.size(); ++i)
    largest = std::max(largest, std::abs(cdf(values[i]) - static_cast<double>(i) / count));
  return largest * std::sqrt(count);
}

double share_of(const Floats& values, double value) {
  return static_cast<double>(std::count(values.begin(), values.end(), value)) /
         static_cast<double>(values.size());
}

// The known-answer vectors published with Random123.
TEST(Philox, GivesThePublishedVectors) {
  const Attributes zero{{"shape", Ints{4}}, {"seed", 0}};
  EXPECT_EQ(to_ints(evaluate("randomBits", {}, zero)),
            (Ints{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  const philox4x32_ctr_t counter{{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}};
  const philox4x32_key_t key{{0xa4093822, 0x299f31d0}};
  EXPECT_TRUE(philox4x32(counter, key) ==
              (philox4x32_ctr_t{{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}));
}

// One block at a time through Random123, as a GPU thread does it.
struct DrawByBlock {
  template <class D, class T>
  void operator()(const D& distribution, T* output) const {
    const int64_t blocks = ceil_div(c.output().size(), D::kCount);
    const RandomStream stream = take_blocks(c, blocks);
    for (int64_t i = 0; i < blocks; ++i) draw_block(distribution, stream, i, output, c.output().size());
  }
  KernelContext& c;
};

void check_against_blocks(const char* name, void (*plain)(KernelContext&), DType dtype,
                          Attributes attrs = {}) {
  SCOPED_TRACE(str(name, ' ', dtype));
  OpDef op = get_op(name);
  attrs = complete_attributes(op, attrs.set("shape", Ints{70001}).set("dtype", dtype));
  const auto run = [&](Workers* workers) {
    HostServices services(workers);
    NodeState state;
    state.seed = 0xfedcba9876543210;
    state.position = 0xffffff81;  // The counter's low word overflows on the way.
    std::array<Tensor, 1> output;
    evaluate(op, attrs, {}, output, services, state);
    return output[0];
  };
  const Tensor vectorised = run(several_threads());
  op.cpu.function = plain;
  EXPECT_TRUE(identical(vectorised, run(nullptr)));
}

TEST(Random, VectorsAndThreadsGiveTheBitsOfThePlainCode) {
  const auto uniform = [](KernelContext& c) { with_uniform(c, DrawByBlock{c}); };
  const auto normal = [](KernelContext& c) { with_normal(c, DrawByBlock{c}); };
  for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kFloat64}) {
    check_against_blocks("randomUniform", uniform, dtype, {{"low", -0.3}, {"high", 1.7}});
    check_against_blocks("randomNormal", normal, dtype, {{"mean", 0.1}, {"stddev", 1.3}});
  }
  check_against_blocks("randomUniform", uniform, DType::kInt32, {{"low", -5}, {"high", 1000}});
  check_against_blocks(
      "randomBernoulli", [](KernelContext& c) { with_bernoulli(c, DrawByBlock{c}); }, DType::kBool);
  for (const DType dtype : {DType::kUInt8, DType::kUInt16, DType::kUInt32, DType::kUInt64}) {
    check_against_blocks("randomBits", [](KernelContext& c) { with_bits(c, DrawByBlock{c}); }, dtype);
  }
}

template <class Real>
void check_exact_math(double tolerance) {
  Random random(1);
  for (int round = 0; round < 5000; ++round) {
    const auto x = static_cast<Real>(std::exp2(-random.real(0, round % 2 == 0 ? 1 : 63)));
    EXPECT_NEAR(negative_log(x), -std::log(double{x}), -std::log(double{x}) * tolerance);
    const auto bits = static_cast<BitsOf<Real>>(random.bits() << 2U);
    const double angle =
        std::ldexp(static_cast<std::make_signed_t<BitsOf<Real>>>(bits), 1 - 8 * int{sizeof(Real)}) *
        std::numbers::pi / 4;
    EXPECT_NEAR(point_on_circle<Real>(bits).re, std::cos(angle), tolerance);
    EXPECT_NEAR(point_on_circle<Real>(bits | 3U).re, -std::sin(angle), tolerance);
  }
  EXPECT_EQ(negative_log(Real{1}), 0);
}

TEST(Random, ItsOwnMathsIsAccurate) {
  check_exact_math<float>(4e-7);
  check_exact_math<double>(8e-16);
}

TEST(Random, FollowsItsDistributions) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    EXPECT_LT(distance_from(draw("randomUniform", dtype, kSamples, {{"low", -1}, {"high", 3}}),
                            [](double x) { return (x + 1) / 4; }),
              1.95);
    const Tensor normal = draw("randomNormal", dtype, kSamples, {{"mean", 5}, {"stddev", 2}});
    EXPECT_LT(distance_from(normal, [](double x) { return std::erfc((5 - x) / std::sqrt(8)) / 2; }), 1.95);
    // Neighbours come from one pair of words. If they are independent, their sum is normal too.
    const Floats values = to_floats(normal);
    Floats sums;
    for (size_t i = 0; i < values.size(); i += 2) sums.push_back(values[i] + values[i + 1]);
    EXPECT_LT(distance_from(Tensor::vector(sums), [](double x) { return std::erfc((10 - x) / 4) / 2; }),
              1.95);
  }
  const Floats dice = to_floats(draw("randomUniform", DType::kInt64, kSamples, {{"low", -2}, {"high", 4}}));
  for (int face = -2; face < 4; ++face) EXPECT_NEAR(share_of(dice, face), 1.0 / 6, 0.006);
  for (const double p : {0.0, 0.3, 1.0}) {
    EXPECT_NEAR(share_of(to_floats(draw("randomBernoulli", DType::kUInt8, kSamples, {{"p", p}})), 1), p,
                p * (1 - p) * 0.035);
  }
}

TEST(Random, UniformNeverRoundsUpToItsEnd) {
  for (const DType dtype : {DType::kBFloat16, DType::kFloat16, DType::kFloat32}) {
    for (const double high : {-1024.0, 0.0, 1024.0}) {
      const Floats values =
          to_floats(draw("randomUniform", dtype, 2000, {{"low", high - 0.001}, {"high", high}}));
      EXPECT_LT(*std::max_element(values.begin(), values.end()), high);
    }
  }
}

TEST(Random, CategoricalFollowsTheSoftmax) {
  const Tensor logits = f32({1, 4}, {-INFINITY, 1000, 1000 + std::log(3), -INFINITY});
  const Floats classes = to_floats(evaluate("randomCategorical", {logits}, {{"samples", kSamples}}));
  EXPECT_NEAR(share_of(classes, 1), 0.25, 0.007);
  EXPECT_DOUBLE_EQ(share_of(classes, 1) + share_of(classes, 2), 1);
  EXPECT_ERROR(evaluate("randomCategorical", {f32({2, 2}, {0, 0, 1, NAN})}), "row 1");
}

TEST(Random, AContextMovesOnAndRepeatsFromItsSeed) {
  Graph graph;
  GraphBuilder b(graph);
  b.output("first", b.add("randomNormal", {}, {{"shape", Ints{5}}}));
  b.output("second", b.add("randomNormal", {}, {{"shape", Ints{5}}}));
  b.output("own", b.add("randomNormal", {}, {{"shape", Ints{5}}, {"seed", 3}}));
  Context context(Model::create(std::move(graph), {}));
  const auto run = [&] {
    context.run();
    return std::array{to_floats(context.output(0)), to_floats(context.output(1)),
                      to_floats(context.output(2))};
  };
  context.set_seed(1);
  const auto start = run();
  const auto next = run();
  EXPECT_NE(start[0], start[1]);
  EXPECT_TRUE(next[0] != start[0] && next[2] != start[2]);
  context.set_seed(1);
  EXPECT_EQ(run(), start);
  EXPECT_EQ(run(), next);
  context.set_seed(2);
  const auto other = run();
  EXPECT_TRUE(other[0] != start[0] && other[2] == start[2]);
}

TEST(Random, ExplainsBadParameters) {
  EXPECT_ERROR(draw("randomUniform", DType::kFloat32, 1, {{"low", 2}}), "'low' is 2");
  EXPECT_ERROR(draw("randomUniform", DType::kFloat32, 1, {{"high", 1e300}}), "'high'", "at most");
  EXPECT_ERROR(draw("randomUniform", DType::kInt32, 1, {{"high", int64_t{1} << 40}}), "int32");
  EXPECT_ERROR(draw("randomUniform", DType::kInt32, 1, {{"high", 1.5}}), "'high'");
  EXPECT_ERROR(draw("randomNormal", DType::kFloat32, 1, {{"stddev", -1}}), "'stddev' is -1");
  EXPECT_ERROR(draw("randomBernoulli", DType::kFloat32, 1, {{"p", double{NAN}}}), "'p'", "probability");
  EXPECT_ERROR(draw("randomBits", DType::kUInt8, -1), "negative");
}

}  // namespace
}  // namespace weft::testing
