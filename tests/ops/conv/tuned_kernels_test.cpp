// Each tuned float32 kernel against the plain float64 one, on seeded awkward shapes, with one and three
// threads.

#include <algorithm>
#include <limits>

#include "ops/conv/packed_conv.h"
#include "ops/core/loops/dispatch.h"
#include "tests/support/programs.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

Tensor wide(const Tensor& x) {
  return x.defined() ? from_floats(DType::kFloat64, x.shape(), to_floats(x)) : x;
}
Tensor narrow(const Tensor& x) { return f32(x.shape(), to_floats(x)); }

Tensor channels_last(const Tensor& x) {
  Shape order{0};
  for (int axis = 2; axis < x.rank(); ++axis) order.push_back(axis);
  order.push_back(1);
  return x.permuted(order);
}

Tensor plain(std::string_view op, std::vector<Tensor> inputs, const Attributes& attrs) {
  for (Tensor& input : inputs) input = wide(input);
  return narrow(evaluate(op, inputs, attrs));
}

/// Runs an op on one thread and on several, which must give the same bits.
Tensor tuned(std::string_view op, const std::vector<Tensor>& inputs, const Attributes& attrs) {
  Tensor result = evaluate(op, inputs, attrs);
  EXPECT_TRUE(identical(evaluate(op, inputs, attrs, several_threads()), result));
  return result;
}

Tensor relu_of_sum(const Tensor& x, const Tensor& residual) {
  Floats values = to_floats(x);
  const Floats extra = residual.defined() ? to_floats(residual) : Floats(values.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::max(0.0, values[i] + extra[i]);
  return f32(x.shape(), values);
}

/// A window, and images that it fits.
struct Case {
  Shape spatial;
  Shape kernel;
  Attributes attrs;

  Shape images(int64_t batch, int64_t channels) const { return with_leading(batch, channels, spatial); }
  Shape weights(int64_t outputs, int64_t inputs) const { return with_leading(outputs, inputs, kernel); }
  std::string text() const {
    std::string result = str("images ", spatial, ", kernel ", kernel);
    for (const NamedAttribute& attribute : attrs) result += str(", ", attribute.name, " ", attribute.value);
    return result;
  }

  static Shape with_leading(int64_t first, int64_t second, const Shape& rest) {
    Shape shape{first, second};
    shape.append(rest);
    return shape;
  }
};

Case random_case(Random& random, int rank, int64_t widest_kernel = 3) {
  Case c;
  Ints strides;
  Ints dilations;
  Ints pads(size_t{2} * rank);
  for (int axis = 0; axis < rank; ++axis) {
    const bool last = axis == rank - 1;
    c.kernel.push_back(random.integer(1, last ? widest_kernel : 3));
    strides.push_back(std::max<int64_t>(1, random.integer(0, 3)));
    dilations.push_back(std::max<int64_t>(1, random.integer(-1, 2)));
    pads[axis] = std::max<int64_t>(0, random.integer(-1, 3));
    pads[rank + axis] = std::max<int64_t>(0, random.integer(-1, 3));
    const int64_t needed = (c.kernel[axis] - 1) * dilations[axis] + 1 - pads[axis] - pads[rank + axis];
    c.spatial.push_back(std::max<int64_t>(1, needed) + random.integer(0, last ? 24 : 3));
  }
  c.attrs = {{"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  return c;
}

Tensor packed(const Tensor& w, int64_t groups, std::string_view method) {
  return tuned("packFilters", {w}, {{"groups", groups}, {"method", method}});
}

Attributes packed_attrs(Attributes attrs, const Tensor& w, std::string_view method) {
  return attrs.set("weightShape", w.shape()).set("method", method).set("epilogue", program("relu"));
}

void check_method(Random& random, Case c, int64_t inputs, int64_t outputs, int64_t groups,
                  std::string_view method) {
  c.attrs.set("groups", groups);
  SCOPED_TRACE(str(method, ": ", inputs, " to ", outputs, " channels, ", c.text()));
  const Tensor x = random.floats(c.images(random.integer(1, 2), inputs));
  const Tensor w = random.floats(c.weights(outputs, inputs / groups));
  const Tensor bias = random.integer(0, 3) > 0 ? random.floats({outputs}) : Tensor();
  const Tensor sums = plain("conv", {x, w, bias}, c.attrs);
  EXPECT_TRUE(close(tuned("conv", {x, w, bias}, c.attrs), sums));

  const bool adds = method != "depthwise" && random.integer(0, 1) == 1;
  const Tensor residual = adds ? channels_last(random.floats(sums.shape())) : Tensor();
  const Tensor expected = relu_of_sum(channels_last(sums), residual);
  const Tensor filters = packed(w, groups, method);
  const Attributes attrs = packed_attrs(c.attrs, w, method);
  const Tensor y = tuned("packedConv", {clone(channels_last(x)), filters, bias, {}, residual}, attrs);
  EXPECT_TRUE(close(y, expected));
  EXPECT_TRUE(identical(
      evaluate("packedConv", {scrambled(channels_last(x), random), filters, bias, {}, residual}, attrs), y));
}

TEST(PackedConv, Direct) {
  Random random(1);
  for (int i = 0; i < 90; ++i) {
    const int64_t groups = std::max<int64_t>(1, random.integer(-2, 3));
    check_method(random, random_case(random, i % 3 + 1), groups * random.integer(1, 9),
                 groups * random.integer(1, 35), groups, "direct");
  }
  check_method(random, {{30, 25}, {3, 3}, {}}, 5, 70, 1, "direct");
  check_method(random, {{5, 4}, {3, 3}, {}}, 390, 40, 1, "direct");
}

TEST(PackedConv, DirectSkipsTapsInThePadding) {
  Random random(1);
  for (const int64_t dilation : {5, 13, 36}) {
    const Attributes attrs{{"dilations", Ints(2, dilation)},
                           {"pads", Ints(4, dilation + 20 * (dilation % 2))},
                           {"strides", Ints{2, 1}}};
    check_method(random, {{9, 14}, {3, 3}, attrs}, 5, 70, 1, "direct");
  }
}

TEST(PackedConv, Planar) {
  Random random(9);
  for (int i = 0; i < 120; ++i) {
    const int64_t groups = std::max<int64_t>(1, random.integer(-20, 20));
    check_method(random, random_case(random, i % 3 + 1, 9), groups * random.integer(1, groups > 1 ? 2 : 9),
                 groups * random.integer(1, groups > 1 ? 2 : 17), groups, "planar");
  }
  check_method(random, {{100003}, {9}, {{"strides", Ints{3}}, {"pads", Ints{4, 4}}}}, 1, 1, 1, "planar");
  check_method(random, {{61, 701}, {3, 3}, {{"pads", Ints(4, 1)}}}, 9, 3, 1, "planar");
}

TEST(PackedConv, MergedGroups) {
  Random random(2);
  for (int i = 0; i < 30; ++i) {
    const int64_t groups = random.integer(2, 40);
    check_method(random, random_case(random, i % 3 + 1), groups * random.integer(1, 3),
                 groups * random.integer(1, 2), groups, "mergedGroups");
  }
}

TEST(PackedConv, Depthwise) {
  Random random(3);
  for (int i = 0; i < 150; ++i) {
    const int64_t channels = i % 10 == 0 ? 128 : random.integer(16, 55);
    check_method(random, random_case(random, i % 5 == 4 ? 1 : 2, 7), channels, channels, channels,
                 "depthwise");
  }
}

TEST(PackedConv, GroupsWithinAVector) {
  Random random(8);
  for (int i = 0; i < 90; ++i) {
    const int64_t width = std::array{2, 4, simd::float_lanes() / 2, simd::float_lanes()}[i % 4];
    const int64_t groups = i % 10 == 0 ? 128 / width : random.integer(16 / width, 60 / width);
    check_method(random, random_case(random, i % 5 == 4 ? 1 : 2), groups * width, groups * width, groups,
                 "depthwise");
  }
}

TEST(PackedConv, Winograd) {
  Random random(4);
  for (const std::string_view method : {"winograd2", "winograd4"}) {
    for (int i = 0; i < 16; ++i) {
      const Ints pads{random.integer(0, 2), random.integer(0, 7), random.integer(0, 2), random.integer(0, 2)};
      const Case c{{random.integer(3, 12), random.integer(3, 12)}, {3, 3}, {{"pads", pads}}};
      check_method(random, c, 16 * random.integer(1, 2), 16 * random.integer(1, 6), 1, method);
    }
    check_method(random, {{39, 33}, {3, 3}, {}}, 16, 16, 1, method);
    check_method(random, {{6, 6}, {3, 3}, {}}, 512, 16, 1, method);
  }
}

void check_block(Random& random, Case c, int64_t channels, bool expands, bool projects) {
  c.attrs.set("groups", channels);
  SCOPED_TRACE(str(expands, projects, ", ", c.text()));
  const Attribute relu = program("relu");
  const Tensor x = random.floats(c.images(random.integer(1, 2), expands ? random.integer(1, 9) : channels));
  const Tensor w = random.floats(c.weights(channels, 1));
  Attributes attrs = packed_attrs(c.attrs, w, "depthwise");
  std::vector<Tensor> inputs{channels_last(x), packed(w, channels, "depthwise")};
  inputs.resize(packed_conv::kBlockInputs + 1);
  Tensor expected = x;
  if (expands) {
    const Tensor expansion = random.floats({channels, x.dim(1), 1, 1});
    const Tensor bias = inputs[packed_conv::kExpansionBias] = random.floats({channels});
    inputs[packed_conv::kExpansion] = packed(expansion, 1, "direct");
    attrs.set("expansionShape", expansion.shape()).set("expansionEpilogue", relu);
    expected = relu_of_sum(plain("conv", {x, expansion, bias}, {}), {});
  }
  expected = relu_of_sum(plain("conv", {expected, w}, c.attrs), {});
  if (projects) {
    const Tensor projection = random.floats({random.integer(1, 26), channels, 1, 1});
    const Tensor bias = inputs[packed_conv::kProjectionBias] = random.floats({projection.dim(0)});
    inputs[packed_conv::kProjection] = packed(projection, 1, "direct");
    attrs.set("projectionShape", projection.shape()).set("depthwiseEpilogue", relu);
    expected = plain("conv", {expected, projection, bias}, {});
    const Tensor residual = random.floats(expected.shape());
    inputs[packed_conv::kBlockInputs] = channels_last(residual);
    expected = relu_of_sum(expected, residual);
  }
  EXPECT_TRUE(close(tuned("depthwiseBlock", inputs, attrs), channels_last(expected)));
}

TEST(DepthwiseBlock, MatchesItsConvolutionsOneAfterAnother) {
  Random random(5);
  for (int i = 0; i < 36; ++i) {
    Case c = random_case(random, 2, 5);
    // Wide and tall images make the buffer slide.
    const bool large = i % 4 == 0;
    if (large) c.spatial = {random.integer(20, 40), random.integer(100, 150)};
    check_block(random, c, i % 7 == 6 ? 128 : random.integer(16, large ? 50 : 150), i % 3 != 0, i % 3 != 1);
  }
}

TEST(PackedConv, RefusesWeightsPackedForSomethingElse) {
  const Tensor w = iota({16, 16, 3, 3});
  const Tensor x = iota({1, 5, 5, 16});
  EXPECT_ERROR(evaluate("packedConv", {x, packed(w, 1, "direct")}, packed_attrs({}, w, "winograd4")),
               "packed weights");
  EXPECT_ERROR(evaluate("packedConv", {x, packed(w, 1, "winograd4")},
                        packed_attrs({{"strides", Ints{2, 2}}}, w, "winograd4")),
               "does not suit");
}

TEST(PoolChannelsLast, MatchesThePlainPools) {
  Random random(6);
  for (int i = 0; i < 60; ++i) {
    Case c = random_case(random, i % 3 + 1);
    c.attrs.set("kernel", c.kernel).set("ceilMode", i % 2 == 0);
    SCOPED_TRACE(c.text());
    const Tensor x = random.floats(c.images(2, random.integer(1, 140)));
    x.data<float>()[random.integer(0, x.size() - 1)] = std::numeric_limits<float>::quiet_NaN();
    const Tensor last = i % 4 == 0 ? channels_last(x) : clone(channels_last(x));
    for (const std::string_view op : {"maxPool", "averagePool"}) {
      if (op == "averagePool")
        c.attrs.set("divisor", std::array{"inside", "padded", "kernel"}[random.integer(0, 2)]);
      EXPECT_TRUE(close(tuned(op, {last}, Attributes(c.attrs).set("layout", "channelsLast")),
                        channels_last(plain(op, {x}, c.attrs)), op == "maxPool" ? 0 : 1e-5));
    }
  }
}

TEST(Layout, OnlyMovesTheChannelsInEveryDtype) {
  Random random(7);
  for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kInt8}) {
    for (const std::string_view op : {"conv", "convTranspose", "maxPool", "averagePool"}) {
      if (dtype == DType::kInt8 && op != "maxPool") continue;
      Case c = random_case(random, static_cast<int>(random.integer(1, 3)));
      c.attrs.erase("pads");
      for (int64_t& size : c.spatial) size += 5;
      std::vector<Tensor> inputs{random.tensor(dtype, c.images(2, 3), -9, 9),
                                 random.tensor(dtype, c.weights(3, 3))};
      if (op.ends_with("Pool")) {
        inputs.pop_back();
        c.attrs.set("kernel", c.kernel);
      }
      const int count = op == "maxPool" ? 2 : 1;
      const std::vector<Tensor> first = evaluate_all(op, inputs, c.attrs, count);
      inputs[0] = channels_last(inputs[0]);
      const std::vector<Tensor> last = evaluate_all(op, inputs, c.attrs.set("layout", "channelsLast"), count);
      for (int i = 0; i < count; ++i)
        EXPECT_TRUE(close(last[i], channels_last(first[i]), dtype == DType::kFloat16 ? 1e-3 : 1e-6)) << op;
    }
  }
}

TEST(InterleaveChannels, TakesAChannelFromEachPartInTurn) {
  const Tensor whole = iota({1, 2, 57});
  const auto part = [&](int64_t index) { return whole.view({1, 2, 19}, whole.strides(), 19 * index); };
  for (const int64_t count : {2, 3}) {
    std::vector<Tensor> parts{part(0), clone(part(1)), part(2)};
    parts.resize(count);
    const Tensor expected = clone(whole.view({2, 19, count}, {57, 1, 19})).reshaped({1, 2, 19 * count});
    EXPECT_TRUE(identical(tuned("interleaveChannels", parts, {}), expected));
  }
}

}  // namespace
}  // namespace weft::testing
