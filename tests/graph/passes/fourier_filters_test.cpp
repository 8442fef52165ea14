#include <cmath>
#include <numbers>

#include "tests/support/expressions.h"

namespace weft::testing {
namespace {

class FourierFilters : public Expressions {
 protected:
  /// [bins, 1, taps] cosines under a window, or sines for a `phase` of a quarter turn.
  Expr basis(int64_t n, int64_t taps, int64_t bins, double phase = 0) {
    Floats filters;
    for (int64_t at = 0; at < bins * taps; ++at) {
      const auto t = static_cast<double>(at % taps);
      const int64_t bin = at / taps;
      const double window = 0.54 - 0.46 * std::cos(2 * std::numbers::pi * t / static_cast<double>(taps));
      filters.push_back(window * std::cos(2 * std::numbers::pi *
                                          (static_cast<double>(bin) * t / static_cast<double>(n) - phase)));
    }
    return {builder_, builder_.constant(f32({bins, 1, taps}, filters))};
  }

  int transforms_in(const std::vector<Expr>& outputs) {
    const std::string kernels = fused(outputs);
    const int count = count_ops(optimized(graph_of(outputs)), "stft");
    EXPECT_EQ(kernels.find("onv") == std::string::npos, count > 0) << kernels;
    return count;
  }

  Expr x_ = input({2, 1, 1001}, {"batch", "", "time"});
};

TEST_F(FourierFilters, BecomeATransformInEachArrangement) {
  const Attributes attrs{{"strides", Ints{100}}, {"pads", Ints{128, 5}}};
  const Expr cosines = basis(256, 256, 129);
  const Expr sines = basis(256, 256, 129, 0.25);
  EXPECT_EQ(transforms_in({node("conv", {x_, concat({cosines, sines * -1.0})}, attrs)}), 1);
  EXPECT_EQ(transforms_in({node("conv", {x_, concat({sines, cosines * 0.5}), weights({258})}, attrs)}), 1);
  EXPECT_EQ(
      transforms_in({node("conv", {x_, concat({cosines, sines}, 1).reshape(Ints{258, 1, 256})}, attrs)}), 1);
  EXPECT_EQ(transforms_in({node("conv", {x_, cosines}, attrs), node("conv", {x_, sines}, attrs)}), 1);
  EXPECT_EQ(transforms_in({node("conv", {x_, sines}, attrs)}), 1);
}

TEST_F(FourierFilters, MayBeShorterThanTheTransformOrLackItsLastBin) {
  const auto both = [&](int64_t n, int64_t taps, int64_t bins) {
    return node("conv", {x_, concat({basis(n, taps, bins), basis(n, taps, bins, 0.75)})},
                {{"strides", Ints{160}}});
  };
  EXPECT_EQ(transforms_in({both(256, 200, 129)}), 1);
  EXPECT_EQ(transforms_in({both(200, 200, 100)}), 1);
  EXPECT_EQ(transforms_in({both(225, 225, 113)}), 1);
  EXPECT_EQ(transforms_in({both(20, 20, 11)}), 0) << "a convolution is quicker";
}

TEST_F(FourierFilters, MayLieAlongEitherAxisOfAnImage) {
  const Expr filters = basis(256, 256, 129);
  EXPECT_EQ(transforms_in({node("conv", {input({1, 1, 3, 400}), filters.unsqueeze(Ints{2})},
                                {{"strides", Ints{1, 64}}})}),
            1);
  EXPECT_EQ(transforms_in({node("conv", {input({1, 1, 400, 3}), filters.unsqueeze(Ints{3})},
                                {{"strides", Ints{64, 1}}})}),
            1);
}

TEST_F(FourierFilters, StayAConvolutionIfTheyWereTrainedOrDilated) {
  const Expr filters = basis(256, 256, 129);
  EXPECT_EQ(
      transforms_in({node("conv", {x_, filters + weights({129, 1, 256}) * 1e-5}, {{"strides", Ints{99}}})}),
      0);
  EXPECT_EQ(transforms_in({node("conv", {x_, filters}, {{"strides", Ints{99}}, {"dilations", Ints{2}}})}), 0);
}

}  // namespace
}  // namespace weft::testing
