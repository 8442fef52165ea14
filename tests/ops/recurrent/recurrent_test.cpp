#include <algorithm>
#include <cmath>

#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

struct Case {
  std::string op;
  int64_t steps;
  int64_t batch;
  int64_t features;
  int64_t hidden;
  Attributes attrs;

  int64_t gates() const { return op == "lstm" ? 4 : op == "gru" ? 3 : 1; }
  int64_t directions() const { return attrs.get_string("direction") == "bidirectional" ? 2 : 1; }
  bool flag(std::string_view name) const { return attrs.has(name) && attrs.get_bool(name); }
  double clipped(std::string_view bound, double x) const {
    return attrs.has(bound) ? std::clamp(x, -attrs.get_float(bound), attrs.get_float(bound)) : x;
  }
};

std::vector<Tensor> make_inputs(const Case& c, DType dtype, Random& random) {
  const int64_t d = c.directions();
  const auto numbers = [&](const Shape& shape) { return random.tensor(dtype, shape, -0.3, 0.3); };
  std::vector<Tensor> inputs = {numbers({c.steps, c.batch, c.features}),
                                numbers({d, c.gates() * c.hidden, c.features}),
                                numbers({d, c.gates() * c.hidden, c.hidden}),
                                numbers({d, 2 * c.gates() * c.hidden}),
                                random.tensor(DType::kInt32, {c.batch}, 1, static_cast<double>(c.steps)),
                                numbers({d, c.batch, c.hidden})};
  if (c.op == "lstm")
    inputs.insert(inputs.end(), {numbers({d, c.batch, c.hidden}), numbers({d, 3 * c.hidden})});
  return inputs;
}

// The equations of the ONNX specification, one number at a time.
class Reference {
 public:
  Reference(const Case& c, const std::vector<Tensor>& inputs) : c_(c), dtype_(inputs[0].dtype()) {
    for (const Tensor& input : inputs) in_.push_back(to_floats(input));
  }

  std::vector<Tensor> outputs() {
    const int64_t directions = c_.directions();
    Floats y(c_.steps * directions * c_.batch * c_.hidden);
    Floats last_hidden = in_[5];
    Floats last_cell = in_[c_.op == "lstm" ? 6 : 5];
    for (int64_t row = 0; row < directions * c_.batch; ++row) {
      d_ = row / c_.batch;
      const auto length = static_cast<int64_t>(in_[4][row % c_.batch]);
      for (int64_t i = 0; i < length; ++i) {
        const int64_t t = d_ == 1 || c_.attrs.get_string("direction") == "reverse" ? length - 1 - i : i;
        x_ = &in_[0][(t * c_.batch + row % c_.batch) * c_.features];
        double* h = &last_hidden[row * c_.hidden];
        step(h, &last_cell[row * c_.hidden]);
        std::copy_n(h, c_.hidden, &y[(t * directions * c_.batch + row) * c_.hidden]);
      }
    }
    const Shape state = {directions, c_.batch, c_.hidden};
    return {from_floats(dtype_, {c_.steps, directions, c_.batch, c_.hidden}, y),
            from_floats(dtype_, state, last_hidden), from_floats(dtype_, state, last_cell)};
  }

 private:
  // Half 0 is W·x + Wb, and half 1 is R·h + Rb.
  double affine(int half, int gate, int64_t unit, const double* vector) const {
    const int64_t length = half == 0 ? c_.features : c_.hidden;
    const double* weights = &in_[1 + half][((d_ * c_.gates() + gate) * c_.hidden + unit) * length];
    double sum = in_[3][((d_ * 2 + half) * c_.gates() + gate) * c_.hidden + unit];
    for (int64_t k = 0; k < length; ++k) sum += weights[k] * vector[k];
    return sum;
  }
  double sum(int gate, int64_t unit, const Floats& h) const {
    return affine(0, gate, unit, x_) + affine(1, gate, unit, h.data());
  }
  double f(double x) const { return 1 / (1 + std::exp(-c_.clipped("clip", x))); }
  double g(double x) const { return std::tanh(c_.clipped("clip", x)); }

  void step(double* h, double* cell) const {
    const Floats old(h, h + c_.hidden);
    Floats reset(c_.hidden);
    Floats scaled(c_.hidden);
    for (int64_t u = 0; u < c_.hidden && c_.op == "gru"; ++u) {
      reset[u] = f(sum(1, u, old));
      scaled[u] = reset[u] * old[u];
    }
    for (int64_t u = 0; u < c_.hidden; ++u) {
      if (c_.op == "rnn") {
        h[u] = g(sum(0, u, old));
      } else if (c_.op == "gru") {
        const double z = f(sum(0, u, old));
        const double candidate = c_.flag("linearBeforeReset")
                                     ? affine(0, 2, u, x_) + reset[u] * affine(1, 2, u, old.data())
                                     : sum(2, u, scaled);
        h[u] = (1 - z) * g(candidate) + z * old[u];
      } else {
        const auto gate = [&](int index) {
          return f(sum(index, u, old) + in_[7][(d_ * 3 + index) * c_.hidden + u] * cell[u]);
        };
        const double forget = c_.flag("inputForget") ? 1 - gate(0) : gate(2);
        cell[u] = c_.clipped("cellClip", forget * cell[u] + gate(0) * g(sum(3, u, old)));
        h[u] = gate(1) * std::tanh(cell[u]);
      }
    }
  }

  const Case& c_;
  DType dtype_;
  std::vector<Floats> in_;
  int64_t d_ = 0;
  const double* x_ = nullptr;
};

void check(const Case& c, DType dtype, Random& random) {
  SCOPED_TRACE(
      str(c.op, ' ', dtype, ", batch ", c.batch, ", hidden ", c.hidden, ", ", c.attrs.at("direction")));
  const std::vector<Tensor> inputs = make_inputs(c, dtype, random);
  const int count = c.op == "lstm" ? 3 : 2;
  const auto expected = Reference(c, inputs).outputs();
  const auto alone = evaluate_all(c.op, inputs, c.attrs, count);
  const auto shared = evaluate_all(c.op, inputs, c.attrs, count, several_threads());
  for (int i = 0; i < count; ++i) {
    EXPECT_TRUE(close(alone[i], expected[i], dtype == DType::kFloat32 ? 2e-5 : 1e-12));
    EXPECT_TRUE(identical(shared[i], alone[i]));
  }
}

TEST(Recurrent, FollowsTheSpecificationOnAnyThreads) {
  const std::vector<std::pair<std::string, Attributes>> variants = {
      {"rnn", {}},
      {"gru", {}},
      {"gru", {{"linearBeforeReset", true}, {"clip", 0.4}}},
      {"lstm", {}},
      {"lstm", {{"inputForget", true}, {"clip", 0.4}, {"cellClip", 0.2}}}};
  Random random(1);
  for (auto [op, attrs] : variants) {
    check({op, 4, 3, 5, 7, attrs.set("direction", "bidirectional")}, DType::kFloat64, random);
    check({op, 5, 9, 3, 19, attrs.set("direction", "bidirectional")}, DType::kFloat32, random);
    check({op, 3, 1, 1, 1, attrs.set("direction", "reverse")}, DType::kFloat32, random);
    check({op, 4, 2, 6, 229, attrs.set("direction", "forward")}, DType::kFloat32, random);
  }
}

TEST(Recurrent, AppliesEachActivationWithItsParameters) {
  const std::vector<std::pair<const char*, Floats>> activations = {
      {"relu", {0, 1}},
      {"affine", {2, 3.5}},
      {"leakyRelu", {-1, 1}},
      {"thresholdedRelu", {0, 1}},
      {"scaledTanh", {0.5 * std::tanh(-6), 0.5 * std::tanh(3)}},
      {"hardSigmoid", {1, 1}},
      {"elu", {0.5 * std::expm1(-2), 1}},
      {"softsign", {-2.0 / 3, 0.5}},
      {"softplus", {std::log1p(std::exp(-2)), std::log1p(std::exp(1))}}};
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor one = from_floats(dtype, {1, 1, 1}, {1});
    for (const auto& [name, expected] : activations) {
      const Attributes attrs = {{"activations", name}, {"alphas", 0.5}, {"betas", 3}};
      EXPECT_TRUE(close(evaluate("rnn", {from_floats(dtype, {1, 2, 1}, {-2, 1}), one, one}, attrs),
                        from_floats(dtype, {1, 1, 2, 1}, expected)))
          << name;
    }
  }
}

TEST(Recurrent, HandsBackTheInitialStateAfterNoSteps) {
  const Tensor state = f32({1, 1, 1}, {5});
  EXPECT_TRUE(
      identical(evaluate_all("rnn", {iota({0, 1, 1}), state, state, {}, {}, state}, {}, 2)[1], state));
}

TEST(Recurrent, NamesWhatIsWrong) {
  const Tensor x = iota({2, 1, 3});
  const Tensor w = iota({1, 4, 3});
  const Tensor r = iota({1, 4, 1});
  EXPECT_ERROR(evaluate("lstm", {x, r, r}), "'w'", "[1, 4, 3]");
  EXPECT_ERROR(evaluate("lstm", {x, w, r, {}, i32({1}, {3})}), "lengths[0] is 3");
  EXPECT_ERROR(evaluate("lstm", {x, w, r}, {{"activations", "tanh"}}), "expected 3");
  EXPECT_ERROR(evaluate("lstm", {x, w, r}, {{"activations", "tanh,tan,tanh"}}), "'tan'");
}

}  // namespace
}  // namespace weft::testing
