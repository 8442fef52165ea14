// One plan for a size that keeps changing, against a fresh model without passes at every step.
#include <utility>

#include "runtime/context.h"
#include "runtime/plan/plan.h"
#include "tests/support/expressions.h"

namespace weft::testing {
namespace {

constexpr int64_t kWidth = 4;

/// Inputs "past" and "more", outputs "present" and "y", and between them random readers of the cache.
Graph random_decoder(Random& random) {
  Graph graph;
  GraphBuilder b(graph);
  const auto ints = [&](const Ints& values) { return Expr(b, b.ints(values)); };
  const Expr past(b, b.input("past", {DType::kFloat32, {2, Dim::unknown(), kWidth}}));
  const Expr more(b, b.input("more", {DType::kFloat32, {2, Dim::unknown(), kWidth}}));
  const auto mixed = [&](Expr x) {
    return x.with("matmul", Expr(b, b.constant(random.floats({kWidth, kWidth}))));
  };
  Expr y = mixed(mixed(more).apply("tanh"));
  const Expr present = concat({past, y}, 1);
  std::vector<Expr> values{present};
  const auto any = [&] { return values[random.integer(0, std::ssize(values) - 1)]; };
  for (int i = 0; i < 6; ++i) {
    const Expr x = any();
    const Expr length = x.size(1);
    switch (random.integer(0, 7)) {
      case 0: values.push_back((x * 0.5 + 1.0).apply("sin")); break;
      case 1: values.push_back(concat({x.apply("neg"), any().apply("abs")}, 1)); break;
      case 2: values.push_back(x.slice(1, (length / ints({2})).fed(), length.fed())); break;
      case 3: values.push_back(concat({y.apply("cos"), x.slice(1, Ints{-1}, Ints{INT32_MAX})}, 1)); break;
      case 4: values.push_back(x.transpose({1, 0, 2}).reshape(Ints{2, -1, kWidth})); break;
      case 5: values.push_back(x.apply("softmax", {{"axis", 1}})); break;
      case 6: {
        const Expr counts(b, b.add("range", {}, {{"stop", length.fed()}, {"dtype", DType::kFloat32}}));
        values.push_back(x * counts.apply("cos").unsqueeze(Ints{1}));
        break;
      }
      default: values.push_back(x.with("matmul", x.transpose({0, 2, 1})).apply("softmax").with("matmul", x));
    }
    y = mixed(mixed(y + Expr(b, b.add("attention", {y, values.back(), values.back()}))).apply("tanh"));
  }
  b.output("present", present);
  b.output("y", y);
  b.output("last", values.back());
  return graph;
}

class Decoding {
 public:
  Decoding(Graph graph, int threads, bool linked)
      : graph_(std::move(graph)), context_(Model::create(graph_, {.threads = threads})), linked_(linked) {
    if (linked) context_.link_state(0, 0);
  }

  void step(int64_t tokens, bool checks) {
    const Tensor more = random_.floats({2, tokens, kWidth});
    context_.set_input(1, more);
    if (!linked_) context_.set_input(0, past_);
    const Plan* plan = context_.plans().front();
    plans += std::exchange(plan_, plan) != plan ? 1 : 0;
    context_.run();
    if (checks) {
      const std::vector<Tensor> expected = run_graph(graph_, {past_, more}, /*optimize=*/false);
      for (size_t i = 0; i < expected.size(); ++i)
        ASSERT_TRUE(close(context_.output(i), expected[i], 1e-4)) << past_.dim(1);
    }
    past_ = clone(context_.output(0));
  }

  void restart() {
    context_.reset_state();
    past_ = Tensor::zeros(DType::kFloat32, {2, 0, kWidth});
  }

  Context& context() { return context_; }

  int plans = 0;

 private:
  Graph graph_;
  Context context_;
  bool linked_;
  Random random_{1};
  Tensor past_ = Tensor::zeros(DType::kFloat32, {2, 0, kWidth});
  const Plan* plan_ = nullptr;
};

TEST(Refit, KeepsTheResultsOfRandomDecodersWithFewPlans) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Decoding decoding(random_decoder(random), 1 + static_cast<int>(seed % 2), /*linked=*/true);
    for (int i = 0; i < 100; ++i) decoding.step(1, i < 12 || i % 7 == 0);
    EXPECT_LE(decoding.plans, 20);
    for (int i = 0; i < 16; ++i) {
      if (i == 6) decoding.restart();
      decoding.step(i % 5 == 1 ? 3 : 1, true);
    }
  }
}

TEST(Refit, AlsoServesACallerWhoPassesTheCacheByHand) {
  Random random(1);
  Decoding decoding(random_decoder(random), 1, /*linked=*/false);
  for (int i = 0; i < 200; ++i) decoding.step(1, i % 9 == 0);
  EXPECT_LE(decoding.plans, 30);
}

TEST(Refit, RecoversFromInputsThatDoNotFit) {
  Graph graph;
  GraphBuilder b(graph);
  const Expr past(b, b.input("past", {DType::kFloat32, {Dim::unknown()}}));
  const Expr present = concat({past, Expr(b, b.constant(f32({1}, {2})))});
  b.output("present", present);
  b.output("y", present.with("dot", Expr(b, b.input("mask", {DType::kFloat32, {Dim::unknown()}}))));
  Context context(Model::create(graph, {.threads = 1}));
  context.link_state(0, 0);
  for (int64_t length = 1; length < 20; ++length) {
    if (length % 5 == 0) {
      context.set_input(1, iota({length + 1}));
      EXPECT_ERROR(context.run(), "dot", str(length + 1));
    }
    context.set_input(1, iota({length}));
    context.run();
    EXPECT_EQ(context.output(1).data<float>()[0], static_cast<float>(length * (length - 1)));
  }
}

}  // namespace
}  // namespace weft::testing
