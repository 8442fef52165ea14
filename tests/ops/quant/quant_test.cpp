#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/quant/integer_matmul.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

constexpr DType kInt8 = DType::kInt8;
constexpr DType kUInt8 = DType::kUInt8;

Tensor cast(const Tensor& x, DType dtype) { return evaluate("cast", {x}, {{"dtype", dtype}}); }
Tensor list(DType dtype, const Floats& values) { return from_floats(dtype, {std::ssize(values)}, values); }
Tensor bytes(Random& random, DType dtype, const Shape& shape) {
  return random.tensor(dtype, shape, -128, 255);
}
DType either_sign(Random& random) { return random.integer(0, 1) == 0 ? kInt8 : kUInt8; }

/// Doubles hold every sum exactly, so float64 ops serve as the reference.
Tensor centred(const Tensor& x, const Tensor& zero_point) {
  return evaluate("sub", {cast(x, DType::kFloat64), cast(zero_point, DType::kFloat64)});
}

/// The op with constant weights, which the passes pack.
Tensor with_packed_weights(std::string_view op, const std::vector<Tensor>& inputs,
                           const Attributes& attrs = {}) {
  Graph graph;
  GraphBuilder b(graph);
  const ValueId x = b.input("x", ValueType::of(inputs[0]));
  b.output("y", b.add(op, {x, b.constant(inputs[1]), b.constant(inputs[2]), b.constant(inputs[3])}, attrs));
  EXPECT_EQ(count_ops(optimized(graph), op), 0);
  return run_graph(graph, {inputs[0]}, true, 3)[0];
}

TEST(Quantize, RoundsTiesToEvenBeforeAddingTheZeroPoint) {
  const Tensor x = list(DType::kFloat32, {1, 3, -1, -3, 1000, -std::numeric_limits<double>::infinity(), NAN});
  const Tensor two = f32({}, {2});
  EXPECT_TRUE(
      identical(evaluate("quantize", {x, two, list(kUInt8, {7})}), list(kUInt8, {7, 9, 7, 5, 255, 0, 0})));
  EXPECT_TRUE(identical(evaluate("quantize", {x, two, list(kInt8, {7})}),
                        list(kInt8, {7, 9, 7, 5, 127, -128, -128})));
  EXPECT_TRUE(identical(evaluate("quantize", {x, two, list(DType::kInt16, {7})}),
                        list(DType::kInt16, {7, 9, 7, 5, 507, -32768, -32768})));
  EXPECT_EQ(to_ints(cast(evaluate("quantize", {x, two}, {{"dtype", DType::kInt4}}), kInt8)),
            (Ints{0, 2, 0, -2, 7, -8, -8}));
}

TEST(Quantize, FindsTheScaleOfEachSliceAndBlock) {
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    const Shape shape{random.integer(2, 5), random.integer(2, 40), random.integer(2, 130)};
    const int axis = round % 3;
    const int64_t block = round % 2 == 0 ? 0 : random.integer(1, 50);
    Shape groups = block == 0 ? Shape{1, 1, 1} : shape;
    groups[axis] = ceil_div(shape[axis], std::max<int64_t>(block, 1));
    Ints group_of(shape[axis]);
    for (int64_t i = 0; i < shape[axis]; ++i) group_of[i] = i / std::max<int64_t>(block, 1);
    const auto spread = [&](const Tensor& parameter) {
      return evaluate("gather", {cast(parameter, DType::kFloat32).reshaped(groups), Tensor::vector(group_of)},
                      {{"axis", axis}});
    };
    const Tensor scale = random.floats(block == 0 ? Shape{shape[axis]} : groups, 0.5, 2);
    const Tensor zero_point = bytes(random, either_sign(random), scale.shape());
    const Tensor codes = bytes(random, zero_point.dtype(), shape);
    const Attributes attrs{{"axis", axis}, {"blockSize", block}};
    const Tensor y = evaluate("dequantize", {codes, scale, zero_point}, attrs);
    const Tensor levels = evaluate("sub", {cast(codes, DType::kFloat32), spread(zero_point)});
    ASSERT_TRUE(identical(y, evaluate("mul", {levels, spread(scale)}))) << round;
    ASSERT_TRUE(identical(evaluate("quantize", {y, scale, zero_point}, attrs), codes)) << round;
  }
  EXPECT_ERROR(evaluate("quantize", {iota({2, 3}), iota({2})}), "'scale'", "[2]", "[3]");
  EXPECT_ERROR(evaluate("quantize", {iota({2, 5}), iota({2, 2})}, {{"blockSize", 2}}), "'scale'", "[2, 3]");
}

TEST(DynamicQuantize, CoversZeroAndEveryElement) {
  const auto outputs = evaluate_all("dynamicQuantize", {f32({3}, {-10, 500, 3})}, {}, 3);
  EXPECT_TRUE(identical(outputs[0], list(kUInt8, {0, 255, 7})));
  EXPECT_TRUE(identical(outputs[1], f32({}, {2})));
  EXPECT_EQ(to_ints(outputs[2]), Ints{5});
  EXPECT_TRUE(identical(evaluate("dynamicQuantize", {f32({2}, {0, 0})}), list(kUInt8, {0, 0})));
  EXPECT_EQ(evaluate("dynamicQuantize", {iota({0})}).size(), 0);
}

Tensor exact_product(const Tensor& a, const Tensor& b) {
  return cast(evaluate("matmul", {cast(a, DType::kInt64), cast(b, DType::kInt64)}), DType::kInt32);
}

TEST(MatmulInteger, IsExactForAnySignsSizesAndZeroPoints) {
  Random random(2);
  for (int round = 0; round < 60; ++round) {
    const int64_t m = random.integer(1, 70);
    const int64_t k = random.integer(0, 40);
    const int64_t n = random.integer(1, 70);
    const Tensor a = bytes(random, either_sign(random), round % 3 == 0 ? Shape{2, 1, m, k} : Shape{m, k});
    const Tensor b = bytes(random, either_sign(random), round % 2 == 0 ? Shape{3, k, n} : Shape{k, n});
    const Tensor a_point = bytes(random, a.dtype(), round % 5 == 0 ? Shape{m, 1} : Shape{});
    const Tensor b_point = bytes(random, b.dtype(), round % 4 == 0 ? Shape{3, 1, n} : Shape{n});
    const Tensor expected = exact_product(centred(a, a_point), centred(b, b_point));
    ASSERT_TRUE(identical(evaluate("matmulInteger", {a, b, a_point, b_point}), expected)) << round;
  }
  EXPECT_TRUE(
      identical(evaluate("matmulInteger", {list(kUInt8, {1, 200}), list(kInt8, {3, -1})}), i32({}, {-197})));
  EXPECT_ERROR(evaluate("matmulInteger", {iota({2, 3}, kUInt8), iota({3, 2}, kInt8), iota({3}, kUInt8)}),
               "'aZeroPoint'", "[2, 1]");
}

// AMX works in tiles of up to 16 rows and 64 bytes, two at a time, and overlaps the last ones.
TEST(MatmulInteger, IsExactAroundTheEdgesOfMatrixTiles) {
  Random random(9);
  for (const int64_t m : {11, 12, 13, 16, 17, 31, 32, 33, 47, 49, 64, 69}) {
    for (const int64_t k : {120, 121, 128, 129, 184, 192, 203}) {
      const Tensor a = bytes(random, either_sign(random), {m, k});
      const Tensor b = bytes(random, either_sign(random), {k, random.integer(1, 100)});
      const Tensor a_point = bytes(random, a.dtype(), {m, 1});
      const Tensor b_point = bytes(random, b.dtype(), {b.dim(1)});
      const Tensor expected = exact_product(centred(a, a_point), centred(b, b_point));
      ASSERT_TRUE(identical(evaluate("matmulInteger", {a, b, a_point, b_point}), expected)) << m << " " << k;
    }
  }
}

// From small weights to the largest: no spills, then more and more, then whole packing.
TEST(MatmulInteger, NeverSaturatesWithPackedWeights) {
  Random random(3);
  const Tensor zero = list(kUInt8, {0});
  for (const double limit : {32, 45, 50, 55, 64, 68, 72, 128}) {
    const Tensor b = random.tensor(kInt8, {203, 75}, -limit, limit);
    for (int64_t k = 0; k < 8; ++k) {
      b.data<int8_t>()[k * 75] = -128;
      b.data<int8_t>()[k * 75 + 74] = 127;
    }
    const Tensor b_point = bytes(random, kInt8, {75});
    for (const Tensor& a : {random.tensor(kUInt8, {67, 203}, 250, 255), bytes(random, kUInt8, {67, 203})}) {
      const Tensor expected = exact_product(centred(a, zero), centred(b, b_point));
      EXPECT_TRUE(identical(with_packed_weights("matmulInteger", {a, b, zero, b_point}), expected)) << limit;
    }
  }
}

TEST(MatmulInteger, RefusesDamagedPackedWeights) {
  const simd::IntegerPacking packing(8, 2, 1);
  const Tensor packed = Tensor::zeros(kUInt8, {packing.bytes});
  packed.data<int32_t>()[packing.first_spills / 4 + 1] = 1;
  packed.data<int32_t>()[packing.spill_places / 4] = 5;
  EXPECT_ERROR(
      evaluate("linearInteger", {iota({8}, kUInt8), packed}, {{"rows", 8}, {"columns", 2}, {"spills", 1}}),
      "damaged");
  EXPECT_ERROR(
      evaluate("linearInteger", {iota({8}, kUInt8), packed}, {{"rows", 8}, {"columns", 2}, {"spills", 9}}),
      "packed weights");
}

TEST(MatmulInteger, FusesWhatFollowsDynamicQuantisation) {
  Random random(4);
  for (const bool fetch_sums : {false, true}) {
    Graph graph;
    GraphBuilder b(graph);
    const ValueId x = b.input("x", {DType::kFloat32, {Dim::named("rows"), 43}});
    const ValueId residual = b.input("residual", {DType::kFloat32, {Dim::named("others"), 70}});
    const std::vector<ValueId> q = b.add_multi("dynamicQuantize", {x}, {}, 3);
    const ValueId sums =
        b.add("matmulInteger", {q[0], b.constant(random.tensor(kInt8, {43, 70}, -50, 50)), q[2]});
    const ValueId scales = b.add("mul", {q[1], b.constant(random.floats({70}, 0.01, 0.02))});
    const ValueId product = b.add("mul", {b.cast(sums, DType::kFloat32), scales});
    const ValueId biased = b.add("add", {b.constant(random.floats({70})), product});
    b.output("y", b.add("gelu", {b.add("add", {biased, residual})}));
    if (fetch_sums) b.output("sums", sums);
    EXPECT_TRUE(kernels_of(optimized(graph))
                    .ends_with(fetch_sums ? "pointwise(cast mul add add gelu)" : "linearInteger+(gelu)"))
        << kernels_of(optimized(graph));
    EXPECT_TRUE(passes_keep_meaning(graph, {random.floats({67, 43}), random.floats({67, 70})}));
    EXPECT_TRUE(passes_keep_meaning(graph, {random.floats({1, 43}), random.floats({3, 70})}));
    EXPECT_TRUE(passes_keep_meaning(graph, {random.floats({5, 43}), random.floats({1, 70})}));
  }
}

TEST(ConvInteger, IsExactForAnyWindow) {
  Random random(5);
  for (int round = 0; round < 45; ++round) {
    const int64_t groups = random.integer(1, 3);
    Shape x_shape{2, groups * (round % 7 == 0 ? 75 : random.integer(1, 5))};
    Shape w_shape{groups * (round % 9 == 0 ? 70 : random.integer(1, 5)), x_shape[1] / groups};
    Shape per_output{w_shape[0], 1};
    Ints strides;
    Ints dilations;
    Ints pads;
    for (int axis = 0; axis <= round % 3; ++axis) {
      x_shape.push_back(random.integer(5, 10));
      w_shape.push_back(random.integer(1, 3));
      per_output.push_back(1);
      strides.push_back(random.integer(1, 2));
      dilations.push_back(random.integer(1, 2));
      pads.insert(pads.end(), {random.integer(0, 2), random.integer(0, 2)});
    }
    const Attributes attrs{
        {"groups", groups}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
    const Tensor x = bytes(random, either_sign(random), x_shape);
    const Tensor w = round % 2 == 0 ? random.tensor(kInt8, w_shape, -55, 55) : bytes(random, kUInt8, w_shape);
    const std::vector<Tensor> inputs = {x, w, bytes(random, x.dtype(), {}),
                                        bytes(random, w.dtype(), {w_shape[0]})};
    const Tensor expected =
        cast(evaluate("conv", {centred(x, inputs[2]), centred(w, inputs[3].reshaped(per_output))}, attrs),
             DType::kInt32);
    ASSERT_TRUE(identical(evaluate("convInteger", inputs, attrs), expected)) << round;
    ASSERT_TRUE(identical(with_packed_weights("convInteger", inputs, attrs), expected)) << round;
  }
}

}  // namespace
}  // namespace weft::testing
