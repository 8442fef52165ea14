// Weights in narrow formats, against the same weights widened by the plain ops.
#include <array>
#include <cmath>
#include <tuple>

#include "graph/passes/weights/compress_weights.h"
#include "tests/support/expressions.h"

namespace weft::testing {
namespace {

using enum DType;

Tensor converted(const Tensor& x, DType dtype) { return evaluate("cast", {x}, {{"dtype", dtype}}); }

int64_t constant_bytes(const Graph& graph) {
  int64_t bytes = 0;
  for (const Value& value : graph.values) bytes += value.constant.byte_size();
  return bytes;
}

class NarrowWeights : public Expressions {
 protected:
  Expr constant(const Tensor& tensor) { return {builder_, builder_.constant(tensor)}; }
  Expr codes(DType dtype, const Shape& shape) {
    return constant(converted(random_.tensor(kUInt8, shape, 0, 255), dtype));
  }

  /// In blocks along the axis, if it is a type of codes.
  Expr narrow(DType dtype, const Shape& shape, int axis, int64_t block, bool zero_points = false) {
    if (dtype == kFloat16 || dtype == kBFloat16)
      return constant(random_.tensor(dtype, shape, -0.2, 0.2)).cast(kFloat32);
    Shape blocks = shape;
    blocks[axis] = ceil_div(shape[axis], block);
    const double step = std::ldexp(0.2, -element_bits(dtype));
    return node("dequantize",
                {codes(dtype, shape), constant(random_.floats(blocks, -step, step)),
                 zero_points ? codes(dtype, blocks) : Expr()},
                {{"axis", axis}, {"blockSize", block}});
  }

  void start_again() {
    graph_ = {};
    inputs_.clear();
  }

  void expect_same_bits_on_any_threads(Expr y) {
    EXPECT_TRUE(identical(run_graph(graph_of({y}), inputs_, true, 1)[0],
                          run_graph(graph_of({y}), inputs_, true, 3)[0]));
  }

  static constexpr std::array kFormats{kFloat16, kBFloat16, kInt8, kUInt8, kInt4, kUInt4, kInt2, kUInt2};
};

TEST_F(NarrowWeights, ServeProductsOfAnySize) {
  for (int round = 0; round < 160; ++round) {
    start_again();
    const DType dtype = kFormats[round % kFormats.size()];
    const int64_t m = std::array{1, 1, 2, 3, 5, 8, 13, 50}[random_.integer(0, 7)];
    const int64_t k = round % 11 == 0 ? 1100 : random_.integer(1, 300);
    const int64_t n = random_.integer(4, 200);
    const int64_t block = std::array<int64_t, 5>{16, 32, 48, 256, k}[round % 5];
    const bool transposed = round % 3 == 0;
    const Expr w =
        narrow(dtype, transposed ? Shape{n, k} : Shape{k, n}, transposed ? 1 : 0, block, round % 7 < 3);
    const Expr product = input({m, k}).with("matmul", transposed ? w.transpose({1, 0}) : w);
    const Expr y = (product * 0.5 + weights({n}) + input({m, n})).apply(round % 2 == 0 ? "relu" : "silu");
    SCOPED_TRACE(str(dtype, ' ', m, 'x', k, 'x', n, " in blocks of ", block));
    EXPECT_TRUE(fused({y}).starts_with("linear+"));
    expect_same_bits_on_any_threads(y);
  }
}

TEST_F(NarrowWeights, StayNarrowInEveryOp) {
  for (const DType dtype : kFormats) {
    for (const std::string_view op : {"matmul", "gather", "lstm", "gru", "conv"}) {
      if (op == "conv" && element_bits(dtype) < 8) continue;
      start_again();
      const int64_t gates = op == "lstm" ? 256 : 192;
      const Expr filters =
          element_bits(dtype) == 8
              ? node("dequantize",
                     {codes(dtype, {512, 128, 2, 2}), weights({512}) * 1e-3, codes(dtype, {512})},
                     {{"axis", 0}})
              : narrow(kFloat16, {512, 128, 2, 2}, 0, 1);
      const Expr y = op == "matmul"   ? input({3, 256}).with(op, narrow(dtype, {256, 128}, 0, 32))
                     : op == "gather" ? narrow(dtype, {100, 256}, 1, 32)
                                            .with(op, input(i64({2, 2}, {99, 0, -3, 7}), {"batch", "tokens"}))
                     : op == "conv" ? node(op, {input({1, 128, 5, 4}), filters, weights({512})},
                                           {{"pads", Ints{1, 0, 0, 1}}})
                                    : node(op,
                                           {input({5, 2, 96}), narrow(dtype, {2, gates, 96}, 2, 32),
                                            narrow(dtype, {2, gates, 64}, 2, 64)},
                                           {{"direction", "bidirectional"}});
      SCOPED_TRACE(str(dtype, ' ', op));
      fused({y});
      const int64_t count = op == "matmul"   ? 256 * 128
                            : op == "gather" ? 100 * 256
                            : op == "conv"   ? 512 * 512
                                             : 2 * gates * 160;
      EXPECT_LE(constant_bytes(optimized(graph_of({y}))), count * (element_bits(dtype) + 3) / 8);
      expect_same_bits_on_any_threads(y);
    }
  }
}

TEST_F(NarrowWeights, RoundActivationsOnlyIfAllowed) {
  for (const DType dtype : {kInt8, kUInt4, kInt2}) {
    // AMX takes bands of 16 rows, up to four at a time, and 64 bytes of a block.
    for (const auto& [m, block] :
         {std::pair{1, 32}, {2, 32}, {7, 32}, {40, 32}, {16, 64}, {85, 16}, {33, 128}}) {
      start_again();
      const Expr y = input({m, 200}).with("matmul", narrow(dtype, {200, 70}, 0, block, m != 16),
                                          {{"int8Activations", true}});
      EXPECT_TRUE(passes_keep_meaning(graph_of({y}), inputs_, 0.01));
      EXPECT_FALSE(passes_keep_meaning(graph_of({y}), inputs_, 1e-5));
      expect_same_bits_on_any_threads(y);
    }
  }
}

TEST_F(NarrowWeights, KeepWhatIsNotFiniteInItsRowOrColumn) {
  const Tensor x = random_.floats({3, 40});
  x.data<float>()[45] = NAN;
  x.data<float>()[80] = 1e30F;
  const Tensor halves = random_.floats({40, 9});
  halves.data<float>()[4] = INFINITY;
  const Expr given = input(x);
  fused({given.with("matmul", narrow(kInt4, {40, 9}, 0, 16)),
         given.with("matmul", constant(converted(halves, kFloat16)).cast(kFloat32))});
}

TEST_F(NarrowWeights, AreWidenedWhereNoKernelTakesTheirBlocks) {
  const Expr x = input({3, 40});
  EXPECT_EQ(fused({x.with("matmul", narrow(kInt4, {40, 9}, 0, 5))}), "linear");
  EXPECT_EQ(fused({x.with("matmul", narrow(kInt8, {40, 9}, 1, 2))}), "linear");
}

TEST_F(NarrowWeights, HalvesStayWideBesideAConstantThatIsNotYetFolded) {
  const Expr third =
      input(f32({1}, {3})).cast(kFloat16).with("pow", constant(from_floats(kFloat16, {}, {-1})));
  const Expr chosen = node("where", {input(Tensor::scalar(true)), third, ints({2}).cast(kFloat16)});
  for (const bool optimize : {false, true})
    EXPECT_TRUE(close(run_graph(graph_of({chosen.cast(kFloat32)}), inputs_, optimize)[0],
                      f32({1}, {1 / 3.0F}), 1e-6));
}

TEST_F(NarrowWeights, HalvesThatFollowFromShapesAreRoundedAsFoldingRoundsThem) {
  const Expr third =
      node("shapeOf", {input({3})}).cast(kFloat16).with("pow", constant(from_floats(kFloat16, {}, {-1})));
  for (const bool optimize : {false, true})
    EXPECT_TRUE(close(run_graph(graph_of({third.cast(kFloat32)}), inputs_, optimize)[0],
                      f32({1}, {1365 / 4096.0F}), 0));
}

TEST_F(NarrowWeights, HalvesAreRoundedOnlyWhereTheyLeave) {
  const Expr x = input(from_floats(kFloat16, {2, 2}, {300, 400, 600, 800}));
  const Expr squares = (x * x).transpose({1, 0}).reshape(Ints{4});
  for (const bool optimize : {false, true}) {
    const std::vector<Tensor> y =
        run_graph(graph_of({squares.apply("sqrt"), squares, squares.cast(kFloat32)}), inputs_, optimize);
    EXPECT_EQ(to_floats(y[0]), (Floats{300, 600, 400, 800}));
    EXPECT_EQ(to_floats(y[1]), Floats(4, INFINITY));
    EXPECT_EQ(to_floats(y[2]), (Floats{9e4, 36e4, 16e4, 64e4}));
  }
}

TEST_F(NarrowWeights, ComeFromCompressingFloats) {
  const Expr table = weights({64, 160});
  const Expr rows = table.with("gather", input(i64({5}, {3, 63, 0, 9, 9})));
  const Expr tied =
      rows.with("gemm", weights({160, 160}), {{"transB", "T"}}).with("matmul", table.transpose({1, 0}));
  const Expr images = input({1, 16, 5, 5}).with("conv", weights({16, 16, 3, 3}));
  const Expr states = node("gru", {input({4, 1, 32}) * 0.1, weights({1, 96, 32}), weights({1, 96, 32})});
  const Graph original = graph_of({tied, images, states});
  const std::vector<Tensor> expected = run_graph(original, inputs_);
  for (const auto& [dtype, tolerance, share] :
       {std::tuple{kFloat16, 2e-3, 0.51}, {kInt8, 0.03, 0.27}, {kInt4, 0.15, 0.19}}) {
    Graph graph = original;
    compress_weights(graph, dtype, *several_threads());
    EXPECT_LT(static_cast<double>(constant_bytes(graph)),
              share * static_cast<double>(constant_bytes(original)))
        << str(dtype);
    const std::vector<Tensor> actual = run_graph(graph, inputs_);
    for (size_t i = 0; i < actual.size(); ++i)
      EXPECT_TRUE(close(actual[i], expected[i], tolerance)) << str(dtype, i);
  }
}

TEST_F(NarrowWeights, CompressionLeavesWhatTheFormatCannotHold) {
  for (const auto& [dtype, peak] : {std::pair{kFloat16, 7e4F}, {kInt8, INFINITY}}) {
    start_again();
    const Tensor matrix = random_.floats({128, 16});
    matrix.data<float>()[5] = peak;
    const Graph original = graph_of({input({2, 128}).with("matmul", constant(matrix))});
    Graph graph = original;
    compress_weights(graph, dtype, *several_threads());
    EXPECT_EQ(constant_bytes(graph), constant_bytes(original)) << str(dtype);
  }
}

}  // namespace
}  // namespace weft::testing
