#include <algorithm>
#include <cmath>

#include "tests/graph/import/samediff/writer.h"

namespace weft::testing {
namespace {

Tensor permuted(const Tensor& tensor, const Shape& order) { return clone(tensor.permuted(order)); }

// x is [1, in, 5, 6] and w is [2, 3, in, out], with strides 2 and 1, dilations 1 and 2, and SAME padding:
// none above the first row and two cells left of the first column.
Tensor direct_convolution(const Tensor& x, const Tensor& w, bool depthwise) {
  const int64_t inputs = x.dim(1);
  const int64_t outputs = depthwise ? inputs * w.dim(3) : w.dim(3);
  Floats y(outputs * 3 * 6);
  for (int64_t tap = 0; tap < w.size(); ++tap) {
    const int64_t in = tap / w.dim(3) % inputs;
    const int64_t out = depthwise ? tap % outputs : tap % w.dim(3);
    const int64_t cell = tap / w.dim(3) / inputs;
    for (int64_t point = 0; point < 18; ++point) {
      const int64_t row = point / 6 * 2 + cell / 3;
      const int64_t column = point % 6 + cell % 3 * 2 - 2;
      if (row < 5 && column >= 0 && column < 6)
        y[out * 18 + point] += w.data<float>()[tap] * x.data<float>()[(in * 5 + row) * 6 + column];
    }
  }
  return f32({1, outputs, 3, 6}, y);
}

TEST(Layers, ConvolveInEveryLayout) {
  Random random(1);
  const Tensor x = random.floats({1, 3, 5, 6});
  const Tensor w = random.floats({2, 3, 3, 4});
  const std::vector<Shape> weight_orders = {{0, 1, 2, 3}, {3, 2, 0, 1}, {3, 0, 1, 2}};
  for (const bool depthwise : {false, true}) {
    const Tensor expected = direct_convolution(x, w, depthwise);
    for (const int last : {0, 1}) {
      const Shape order = last == 1 ? Shape{0, 2, 3, 1} : Shape{0, 1, 2, 3};
      for (int format = 0; format < 3; ++format) {
        const FlatNode node{depthwise ? "depthwise_conv2d" : "conv2d",
                            {2, -1, 2, 1, 9, 9, 1, 2, 1, last, format}};
        EXPECT_TRUE(close(run_op(node, {permuted(x, order), permuted(w, weight_orders[format])}),
                          permuted(expected, order)));
      }
    }
  }
}

TEST(Layers, ConvolveVolumesWithPaddingAndBias) {
  const std::vector<Tensor> inputs = {f32({1, 2, 1, 1, 1}, {1, 2}), f32({2, 1, 1, 1, 1}, {10, 1}),
                                      f32({1, 1}, {100})};
  EXPECT_TRUE(close(run_op({"conv3dnew", {2, 1, 1, 1, 1, 1, 1, 0, 0, 1, 1, 1, 0, 1}}, inputs),
                    f32({1, 3, 1, 1, 1}, {101, 112, 120})));
}

TEST(Layers, Pool) {
  const Tensor x = f32({1, 1, 1, 3}, {-2, -4, -6});
  EXPECT_TRUE(
      close(run_op({"maxpool2d", {1, 2, 1, 1, 0, 1, 1, 1, 0, 0}}, {x}), f32({1, 1, 1, 4}, {-2, -2, -4, -6})));
  EXPECT_TRUE(
      close(run_op({"avgpool2d", {1, 2, 1, 1, 0, 0, 1, 1, 1, 0}}, {x}), f32({1, 1, 1, 3}, {-3, -5, -6})));
  EXPECT_TRUE(close(run_op({"avgpool2d", {1, 2, 1, 1, 0, 0, 1, 1, 1, 1, 1}}, {x.reshaped({1, 1, 3, 1})}),
                    f32({1, 1, 3, 1}, {-3, -5, -3})));
  const Ints volume = {2, 1, 1, 1, 1, 1, 0, 0, 0, 2, 1, 1, 0, 0, 1};
  EXPECT_TRUE(
      close(run_op({"maxpool3dnew", volume}, {x.reshaped({1, 3, 1, 1, 1})}), f32({1, 1, 1, 1, 1}, {-2})));
  EXPECT_TRUE(
      close(run_op({"avgpool3dnew", volume}, {x.reshaped({1, 3, 1, 1, 1})}), f32({1, 1, 1, 1, 1}, {-4})));
}

// An LSTM of one unit over three steps of two sequences, the second of which has only two.
class OneUnitLstm : public ::testing::Test {
 protected:
  static constexpr double kClip = 0.3;

  // The hidden states [time, batch], then the last hidden and the last cell states.
  Floats reference(int64_t parameters, bool backward) const {
    const bool from_very_end = backward && parameters == 0;  // As opposed to the second of two directions.
    const auto at = [&](const Tensor& tensor, int64_t i) {
      return tensor.data<double>()[parameters * tensor.size() / 2 + i];
    };
    Floats result(10);
    for (int64_t item = 0; item < 2; ++item) {
      double h = at(hidden_, item);
      double c = at(cell_, item);
      for (int64_t i = 0; i < 3 - item; ++i) {
        const int64_t t = from_very_end ? 2 - i : backward ? 2 - item - i : i;
        const auto sum = [&](int gate) {
          return x_.data<double>()[t * 2 + item] * at(w_, gate) + h * at(r_, gate) + at(bias_, gate);
        };
        const auto gate = [&](int index, int peephole) {
          return 1 / (1 + std::exp(-sum(index) - at(peepholes_, peephole) * c));
        };
        c = std::clamp(gate(1, 1) * c + gate(0, 0) * std::tanh(sum(2)), -kClip, kClip);
        result[t * 2 + item] = h = gate(3, 2) * c / (1 + std::abs(c));
      }
      result[6 + item] = h;
      result[8 + item] = c;
    }
    return result;
  }

  std::vector<Tensor> run(int layout, int direction) const {
    const auto part = [&](const Tensor& tensor) {
      return direction >= 2 ? tensor : evaluate("gather", {tensor, i64({}, {0})});
    };
    const FlatNode node{.op = "lstmLayer",
                        .ints = {layout, direction, 2, 0, 9},
                        .reals = {kClip},
                        .flags = Ints(8, 1),
                        .types = std::vector(3, DType::kFloat64)};
    return run_op_all(node, {laid_out(x_, layout), part(w_), part(r_), part(bias_), i32({2}, {3, 2}),
                             part(hidden_), part(cell_), part(peepholes_)});
  }

  static Tensor laid_out(const Tensor& x, int layout) {
    return permuted(x, layout == 0 ? Shape{0, 1, 2} : layout == 1 ? Shape{1, 0, 2} : Shape{1, 2, 0});
  }
  static Tensor sequence(const Floats& result) {
    return f64({3, 2, 1}, {result.begin(), result.begin() + 6});
  }

 private:
  Random random_{2};
  Tensor x_ = random_.tensor(DType::kFloat64, {3, 2, 1});
  Tensor w_ = random_.tensor(DType::kFloat64, {2, 1, 4});
  Tensor r_ = random_.tensor(DType::kFloat64, {2, 1, 4});
  Tensor bias_ = random_.tensor(DType::kFloat64, {2, 4});
  Tensor hidden_ = random_.tensor(DType::kFloat64, {2, 2, 1});
  Tensor cell_ = random_.tensor(DType::kFloat64, {2, 2, 1});
  Tensor peepholes_ = random_.tensor(DType::kFloat64, {2, 3});
};

TEST_F(OneUnitLstm, RunsOneWayInEveryLayout) {
  for (int layout = 0; layout < 3; ++layout) {
    for (const int direction : {0, 1}) {
      const Floats expected = reference(0, direction == 1);
      const std::vector<Tensor> results = run(layout, direction);
      EXPECT_TRUE(close(results[0], laid_out(sequence(expected), layout)));
      EXPECT_TRUE(close(results[1], f64({2, 1}, {expected[6], expected[7]})));
      EXPECT_TRUE(close(results[2], f64({2, 1}, {expected[8], expected[9]})));
    }
  }
}

TEST_F(OneUnitLstm, JoinsBothWays) {
  const std::vector<Tensor> ways = {sequence(reference(0, false)), sequence(reference(1, true))};
  for (int layout = 0; layout < 3; ++layout) {
    EXPECT_TRUE(close(run(layout, 2)[0], laid_out(evaluate("add", ways), layout)));
    EXPECT_TRUE(close(run(layout, 3)[0], laid_out(evaluate("concat", ways, {{"axis", 2}}), layout)));
  }
  EXPECT_TRUE(close(run(0, 4)[0], evaluate("concat", ways, {{"axis", 1}}).reshaped({3, 2, 2, 1})));
}

}  // namespace
}  // namespace weft::testing
