// Small versions of whole models. Each must stay on the GPU, be replayed, and agree with the CPU.
#include "graph/import/expr.h"
#include "graph/streaming/streaming.h"
#include "runtime/plan/plan.h"
#include "tests/cuda/device.h"

namespace weft::testing {
namespace {

class Models : public OnGpu {
 protected:
  Expr input(std::string_view name, const Dims& dims, DType dtype = DType::kFloat32) {
    return {b_, b_.input(name, ValueType(dtype, dims))};
  }
  Expr weights(const Shape& shape, double low = -0.3, double high = 0.3) {
    return {b_, b_.constant(random_.floats(shape, low, high))};
  }
  Expr node(std::string_view op, const std::vector<ValueId>& inputs, const Attributes& attrs = {}) {
    return {b_, b_.add(op, inputs, attrs)};
  }
  Expr dense(Expr x, int64_t outputs) {
    return x.with("matmul", weights({x.shape().back().value(), outputs})) + weights({outputs});
  }
  Expr conv_norm(Expr x, int64_t outputs, int64_t size, int64_t stride = 1) {
    const Expr y = node("conv", {x, weights({outputs, x.shape()[1].value(), size, size})},
                        {{"pads", Ints(4, size / 2)}, {"strides", Ints(2, stride)}});
    return node("batchNorm", {y, weights({outputs}, 0.5, 1), weights({outputs}), weights({outputs}),
                              weights({outputs}, 1, 2)});
  }
  Expr layer_norm(Expr x) { return node("layerNorm", {x, weights({kWidth}, 0.5, 1), weights({kWidth})}); }
  Expr heads(Expr x, int64_t count) {
    return dense(x, count * kHeadSize).reshape(Ints{1, -1, count, kHeadSize}).transpose({0, 2, 1, 3});
  }
  Expr joined(Expr x) { return dense(x.transpose({0, 2, 1, 3}).reshape(Ints{1, -1, kWidth}), kWidth); }

  /// Runs both devices on what `feed` gives each run, and returns the GPU's counts.
  Context::GraphCounts compare(const Graph& graph, int runs, FunctionRef<std::vector<Tensor>(int)> feed,
                               size_t links = 0) {
    Context gpu(model_of(graph));
    Context cpu(Model::create(graph, {.threads = 1, .optimize = false}));
    for (int run = 0; run < runs && !HasFailure(); ++run) {
      const std::vector<Tensor> inputs = feed(run);
      for (Context* context : {&gpu, &cpu}) {
        for (size_t i = 0; i < links && run == 0; ++i) context->link_state(i, inputs.size() + i);
        for (size_t i = 0; i < inputs.size(); ++i) context->set_input(i, inputs[i]);
        context->run();
      }
      EXPECT_TRUE(close(gpu.output("y"), cpu.output("y"), 1e-4)) << "run " << run;
    }
    for (size_t i = 0; i < links; ++i) EXPECT_TRUE(close(gpu.output(i), cpu.output(i), 1e-4));
    EXPECT_EQ(gpu.plans().size(), 1U);
    EXPECT_EQ(kernels_in(gpu, Memory::kHost), std::vector<std::string>{});
    return gpu.cuda_graph_counts();
  }

  void expect_one_graph(Expr y, const std::vector<Tensor>& inputs) {
    b_.output("y", y);
    const auto counts = compare(graph_, 4, [&](int /*run*/) { return inputs; });
    EXPECT_EQ(counts.captures, 1);
    EXPECT_EQ(counts.replays, 3);
  }

  static constexpr int64_t kHeadSize = 4;
  static constexpr int64_t kWidth = 4 * kHeadSize;
  Random random_{1};
  Graph graph_;
  GraphBuilder b_{graph_};
};

TEST_F(Models, ResNet) {
  Expr x = conv_norm(input("image", {2, 3, 32, 32}), 4, 7, 2).apply("relu");
  x = x.apply("maxPool", {{"kernel", Ints{3, 3}}, {"strides", Ints{2, 2}}, {"pads", Ints(4, 1)}});
  for (const auto& [width, stride] : {std::pair{2, 1}, {2, 1}, {4, 2}, {4, 1}}) {
    const Expr narrow = conv_norm(conv_norm(x, width, 1).apply("relu"), width, 3, stride).apply("relu");
    const Expr shortcut = x.shape()[1] == Dim(4 * width) ? x : conv_norm(x, 4 * width, 1, stride);
    x = (conv_norm(narrow, 4 * width, 1) + shortcut).apply("relu");
  }
  expect_one_graph(dense(x.apply("reduceMean", {{"axes", Ints{2, 3}}}).reshape(Ints{2, -1}), 10),
                   {random_.floats({2, 3, 32, 32})});
}

TEST_F(Models, MiniLm) {
  const Expr ids = input("ids", {1, Dim::unknown()}, DType::kInt64);
  const Expr seen = input("mask", {1, Dim::unknown()}, DType::kInt64).cast(DType::kFloat32);
  const Expr positions = node("range", {}, {{"stop", ids.size(1).fed()}});
  Expr x =
      layer_norm(weights({50, kWidth}).with("gather", ids) + weights({32, kWidth}).with("gather", positions));
  const Expr mask = ((1.0 - seen) * -1e4).unsqueeze(Ints{1, 2});
  for (int layer = 0; layer < 2; ++layer) {
    const Expr scores = heads(x, 4).with("matmul", heads(x, 4).transpose({0, 1, 3, 2})) * 0.5 + mask;
    x = layer_norm(x + joined(scores.apply("softmax").with("matmul", heads(x, 4))));
    x = layer_norm(x + dense(dense(x, 4 * kWidth).apply("gelu"), kWidth));
  }
  expect_one_graph(
      x, {random_.tensor(DType::kInt64, {1, 19}, 0, 49), random_.tensor(DType::kInt64, {1, 19}, 0, 1)});
}

TEST_F(Models, Int4WeightsStayNarrow) {
  const Tensor codes =
      evaluate("cast", {random_.tensor(DType::kInt8, {24, 64}, -8, 7)}, {{"dtype", DType::kInt4}});
  const Expr matrix = node("dequantize", {b_.constant(codes), weights({24, 2})}, {{"blockSize", 32}});
  expect_one_graph(input("x", {1, 2, 64}).with("matmul", matrix.transpose({1, 0})),
                   {random_.floats({1, 2, 64})});
  EXPECT_EQ(kernels_of(model_of(graph_)->graph()), "narrowMatmul");
}

TEST_F(Models, ABiasJoinsTheActivationAfterAConvolution) {
  const Expr y = node("conv", {input("x", {1, 3, 5, 5}), weights({4, 3, 3, 3}), weights({4})});
  expect_one_graph(y.apply("tanh"), {random_.floats({1, 3, 5, 5})});
  EXPECT_EQ(kernels_of(model_of(graph_)->graph()), "conv pointwise(add tanh)");
}

TEST_F(Models, Lstm) {
  Expr x = input("x", {9, 2, 5});
  for (int layer = 0; layer < 2; ++layer)
    x = node("lstm", {x, weights({1, 20, 5}), weights({1, 20, 5}), weights({1, 40})}).reshape(Ints{9, 2, 5});
  expect_one_graph(dense(x, 3), {random_.floats({9, 2, 5})});
}

TEST_F(Models, LogMel) {
  const Expr padded =
      input("sound", {1, 800}).apply("pad", {{"pads", Ints{0, 32, 0, 32}}, {"mode", "reflect"}});
  const Expr power = node("stft", {padded, node("window", {}, {{"length", 64}})}, {{"hop", 20}})
                         .apply("abs")
                         .apply("square");
  const Expr filters = node("melFilters", {}, {{"bands", 8}, {"n", 64}, {"sampleRate", 16000}});
  expect_one_graph((power.with("matmul", filters) + 1e-6).apply("log"), {random_.floats({1, 800})});
}

TEST_F(Models, AStreamingDenoiser) {
  Expr x = input("sound", {1, 1, Dim::unknown()});
  x = node("conv", {x, weights({6, 1, 8})}, {{"strides", Ints{4}}, {"pads", Ints{4, 0}}});
  for (const int64_t dilation : {1, 9})
    x = x + node("conv", {x, weights({6, 6, 3})},
                 {{"dilations", Ints{dilation}}, {"pads", Ints{2 * dilation, 0}}})
                .apply("tanh");
  const Expr mask = node("gru", {x.transpose({2, 0, 1}), weights({1, 18, 6}), weights({1, 18, 6})});
  x = x * mask.squeeze(Ints{1}).transpose({1, 2, 0}).apply("sigmoid");
  b_.output("y", node("convTranspose", {x, weights({6, 1, 8})}, {{"strides", Ints{4}}}));
  const auto counts = compare(make_streaming(graph_, {.inputs = {{"sound", 2}}, .chunk = 8}), 30,
                              [&](int /*run*/) { return std::vector{random_.floats({1, 1, 8})}; });
  EXPECT_LE(counts.captures, 2);  // The state takes turns between two buffers.
  EXPECT_GE(counts.replays, 26);
}

TEST_F(Models, Decoding) {
  const Expr token = input("token", {1, 1}, DType::kInt64);
  Expr x = weights({50, kWidth}).with("gather", token);
  for (int layer = 0; layer < 2; ++layer) {
    const Expr normal = layer_norm(x);
    const auto cache = [&](std::string_view name) {
      const Expr past = input(str("past_", name, layer), {1, 2, Dim::unknown(), kHeadSize});
      const Expr present = concat({past, heads(normal, 2)}, 2);
      b_.output(str("present_", name, layer), present);
      return present;
    };
    x = x + joined(node("attention", {heads(normal, 4), cache("keys"), cache("values")}));
    x = x + dense(dense(layer_norm(x), 2 * kWidth).apply("gelu"), kWidth);
  }
  b_.output("y", dense(x, 50));
  const auto counts = compare(graph_, 200, [](int run) { return std::vector{i64({1, 1}, {run % 50})}; }, 4);
  EXPECT_LE(counts.captures, 5);  // One each time that the caches grow.
  EXPECT_GE(counts.replays, 185);
}

}  // namespace
}  // namespace weft::testing
