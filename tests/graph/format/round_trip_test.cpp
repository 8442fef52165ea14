// What holds for both the .weft format and JSON.
#include <cmath>

#include "graph/load.h"
#include "ops/core/strings.h"
#include "runtime/context.h"
#include "tests/support/graphs.h"
#include "tests/support/scratch_folder.h"

namespace weft::testing {
namespace {

constexpr const char* kFeatures = "tests/graph/format/data/features.json";

void expect_features(const Graph& graph) {
  EXPECT_EQ(graph.metadata, (decltype(graph.metadata){{"author", "Zoë"}}));
  EXPECT_EQ(graph.inputs[0].dim_names, (std::vector<std::string>{"batch", ""}));
  EXPECT_EQ(graph.inputs[2].advised_shape, Shape{1});
  EXPECT_EQ(graph.nodes[0].name, "limit");
  EXPECT_EQ(graph.nodes[0].device, "cpu");

  Context context(Model::create(graph));
  context.set_input("x", f32({2, 2}, {2, 4, 6, -8}));
  context.run();
  EXPECT_TRUE(identical(context.output("y"), f32({4}, {-3, -7.5, -6, 12})));
  EXPECT_TRUE(identical(context.output("sum"), Tensor::vector<Complex128>({{528, -1}})));
  EXPECT_TRUE(identical(context.output("last"), i32({1, 2}, {2, 3})));
  EXPECT_TRUE(identical(context.output("given"), Tensor::scalar(false)));
  context.set_input("flip", Tensor::scalar(false));
  context.set_input("sizes", i64({2}, {4, 1}));
  context.run();
  EXPECT_TRUE(identical(context.output("y"), f32({4, 1}, {2, 5, 4, -8})));
}

TEST(Formats, AFileOfVersion1StillLoads) {
  expect_features(load_graph("tests/graph/format/data/version-1.weft"));
}

// It holds maxPool(relu(conv(x, 2))), packed into ops that are no more.
TEST(Formats, AFileThatTheFirstReleasePackedFallsBackWithOneWarning) {
  std::vector<std::string> warnings;
  const Graph graph = load_graph("tests/graph/format/data/version-1-packed.weft",
                                 {.use_packed = true, .warnings = &warnings});
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_NE(warnings[0].find("packed weights are ignored"), std::string::npos);
  EXPECT_TRUE(identical(run_graph(graph, {f32({1, 1, 2, 2}, {1, 3, -2, -1})})[0], f32({1, 1, 2, 1}, {6, 0})));
}

class RoundTrip : public ::testing::TestWithParam<const char*> {
 protected:
  Graph saved_and_loaded(const Graph& graph, const ReadOptions& options = {}) const {
    save_graph(graph, path_);
    return load_graph(path_, options);
  }

  ScratchFolder folder_;
  std::string path_ = folder_ / GetParam();
};

INSTANTIATE_TEST_SUITE_P(Formats, RoundTrip, ::testing::Values("model.weft", "model.json"));

TEST_P(RoundTrip, KeepsEveryFeatureAndCanOverwriteItsSource) {
  const Graph once = saved_and_loaded(load_graph(kFeatures));
  const std::string first = folder_.read(GetParam());
  expect_features(saved_and_loaded(once));
  expect_features(once);
  EXPECT_EQ(folder_.read(GetParam()), first);
}

TEST_P(RoundTrip, KeepsEveryDtypeBitForBit) {
  Random random(1);
  Graph graph;
  GraphBuilder b(graph);
  for (int number = 1; number < kDTypeCount; ++number) {
    const auto dtype = static_cast<DType>(number);
    if (dtype == DType::kString) continue;  // Its bits are addresses.
    for (const Shape& shape : {Shape{}, Shape{2, 0, 3}, Shape{2, 2}, Shape{4, 3, 4}, Shape{4000}}) {
      const Tensor bits = random.tensor(DType::kUInt8, {byte_size(dtype, element_count(shape))}, 0,
                                        dtype == DType::kBool ? 1 : 255);
      if (shape.empty() && element_bits(dtype) < 8) *bits.bytes() &= std::byte{3};
      b.output(str(dtype, shape), b.constant(Tensor(dtype, shape, bits.bytes(), bits.owner())));
    }
  }
  b.output("special", b.constant(f32({6}, {-0.0, HUGE_VAL, -HUGE_VAL, NAN, 1e-45, 3.4028234663852886e38})));
  b.output("payload", b.constant(Tensor::scalar(bits_as<float>(0xffc00123U))));
  b.output("twice rounded", b.constant(Tensor::scalar(7.038531e-26F)));
  const Graph loaded = saved_and_loaded(graph);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    EXPECT_TRUE(identical(loaded.values[loaded.outputs[i].value].constant,
                          graph.values[graph.outputs[i].value].constant))
        << graph.outputs[i].name;
  }
}

TEST_P(RoundTrip, KeepsStrings) {
  const std::vector<std::string_view> texts = {"", "a \"b\"\\\n", "ü😀", "7"};
  Graph graph;
  GraphBuilder b(graph);
  b.output("labels", b.constant(from_strings({2, 2}, texts)));
  const Graph loaded = saved_and_loaded(graph);
  const Tensor& labels = loaded.values[loaded.outputs[0].value].constant;
  EXPECT_EQ(labels.shape(), (Shape{2, 2}));
  EXPECT_EQ(to_strings(labels), texts);
}

TEST_P(RoundTrip, KeepsOddAttributesAndNames) {
  const std::string odd = "a \"b\"\\\n\x1b</script> ü\xc2\x9b";
  Graph graph;
  GraphBuilder b(graph);
  ValueId value = b.input(odd, ValueType(DType::kComplex64));
  for (const Attribute& alpha :
       {Attribute(-0.0), Attribute(-HUGE_VAL), Attribute(std::nan("")), Attribute(INT64_MIN), Attribute(0.1),
        Attribute(2.0), Attribute(Floats{1, HUGE_VAL})}) {
    value = b.add("scal", {value}, {{"alpha", alpha}});
    b.set_name(value, "repeated");
  }
  b.output(odd, value);
  const Graph loaded = saved_and_loaded(graph);
  EXPECT_EQ(loaded.inputs[0].name, odd);
  EXPECT_EQ(loaded.outputs[0].name, odd);
  EXPECT_EQ(loaded.values[loaded.outputs[0].value].producer, 6);
  for (size_t i = 0; i < graph.nodes.size(); ++i) EXPECT_EQ(loaded.nodes[i].attrs, graph.nodes[i].attrs) << i;
}

TEST_P(RoundTrip, FetchesOnlyWhatIsAskedFor) {
  const Graph graph = saved_and_loaded(load_graph(kFeatures), {.fetch = {"clipped", "high"}});
  EXPECT_EQ(graph.nodes.size(), 1);
  EXPECT_TRUE(identical(run_graph(graph, {f32({1, 2}, {1, 9})})[0], f32({1, 2}, {1, 5})));
  EXPECT_EQ(load_graph(path_, {.fetch = {"y"}}).inputs.size(), 3);
  EXPECT_ERROR(load_graph(path_, {.fetch = {"cliped"}}), "'cliped'", "did you mean 'clipped'");
}

TEST_P(RoundTrip, HeedsTheLimits) {
  save_graph(load_graph(kFeatures), path_);
  EXPECT_ERROR(load_graph(path_, {.limits = {.nodes = 8}}), "more than 8 nodes", "--max-nodes");
  EXPECT_ERROR(load_graph(path_, {.limits = {.nesting = 0}}), "more than 0 deep", "--max-nesting");
  EXPECT_EQ(load_graph(path_, {.limits = {.nodes = 9}}).nodes.size(), 8);
}

TEST_P(RoundTrip, TakesAChainOfAHundredThousandNodes) {
  Graph graph;
  GraphBuilder b(graph);
  ValueId value = b.input("x", ValueType(DType::kFloat32, {1}));
  for (int i = 0; i < 100'000; ++i) value = b.add("neg", {value});
  b.output("y", value);
  EXPECT_EQ(saved_and_loaded(graph, {.fetch = {"y"}}).nodes.size(), 100'000);
}

TEST_P(RoundTrip, RefusesToStoreWhatTheOptimiserMade) {
  Graph graph;
  GraphBuilder b(graph);
  b.output("y",
           b.add("matmul", {b.input("x", ValueType(DType::kFloat32, {8, 64})), b.constant(iota({64, 64}))}));
  EXPECT_ERROR(save_graph(optimized(graph), path_), "private to the optimiser");
}

}  // namespace
}  // namespace weft::testing
