// The subcommands that describe and measure.
#include "graph/format/json_value.h"
#include "tests/tools/cli/cli.h"

namespace weft::testing {
namespace {

// A convolution, a batch norm that is folded into it, and a tail that no pass changes.
class CliReport : public Cli {
 protected:
  CliReport() {
    Random random(1);
    save("w.npy", random.floats({8, 4, 1, 1}));
    save("v.npy", random.floats({8}, 0.5, 2));
    write_graph("m.json", R"({"name": "x", "dtype": "float32", "shape": ["batch", 4, 5, 5]})",
                R"({"op": "neg", "inputs": ["x"], "outputs": ["n"], "name": "head"},
                   {"op": "conv", "inputs": ["n", "w"], "outputs": ["c"], "name": "conv1"},
                   {"op": "batchNorm", "inputs": ["c", "v", "v", "v", "v"], "outputs": ["b"], "name": "norm1"},
                   {"op": "cumSum", "inputs": ["b"], "outputs": ["y"], "attrs": {"axis": 0}, "name": "tail"})",
                R"({"name": "w", "file": "w.npy"}, {"name": "v", "file": "v.npy"})");
  }

  JsonValue printed_json() const { return parse_json(out_, 16); }
};

TEST_F(CliReport, InspectCountsOpsWeightsAndWork) {
  ASSERT_TRUE(weft("inspect m.json --json -O0 --shape batch=2"));
  const JsonValue one = printed_json();
  EXPECT_EQ(one.list_at("outputs")[0].list_at("shape")[0].as_string(), "batch");
  EXPECT_EQ(one.at("op_counts").at("conv").as_int(), 1);
  EXPECT_EQ(one.at("weight_bytes").as_int(), (32 + 8) * 4);
  EXPECT_GE(one.at("flops").as_int(), 2 * (2 * 8 * 25) * 4);
  EXPECT_GT(one.at("arena_bytes").as_int(), 0);
  EXPECT_TRUE(
      weft("inspect m.json --plan", 0, {"float32[batch, 8, 5, 5]", "As loaded: 4 nodes", "stream", "conv1"}));
  EXPECT_TRUE(weft("inspect m.json --shape x=1x2", 1, {"float32[1, 2]"}));

  write_graph("unranked.json", R"({"name": "x", "dtype": "float32"})", kNegateX);
  EXPECT_TRUE(weft("inspect unranked.json", 0, {"No plan", "--shape"}));
  EXPECT_TRUE(
      weft(str("--version; cat unranked.json | '", WEFT_PROGRAM, "' inspect /dev/stdin"), 0, {"1 neg"}));
}

TEST_F(CliReport, BenchGivesItsFixedKeys) {
  ASSERT_TRUE(weft("bench m.json --duration 0 --json --shape x=2x4x5x5"));
  const JsonValue figures = printed_json();
  for (const char* key : {"load_ms", "first_run_ms", "median_ms", "p99_ms", "runs", "peak_rss_bytes"}) {
    EXPECT_GT(figures.at(key).as_float(), 0) << key;
  }
  EXPECT_GE(figures.at("p99_ms").as_float(), figures.at("median_ms").as_float());
  EXPECT_TRUE(weft("bench m.json --duration 0", 0, {"x float32[1, 4, 5, 5]", "median"}));
}

TEST_F(CliReport, ProfileTracesEachNodeAndColoursADrawing) {
  ASSERT_TRUE(weft("profile m.json -O0 --duration 0 --trace t.json", 0,
                   {"GFLOP/s", "norm1", "1x4x5x5, 8x4x1x1 -> 1x8x5x5"}));
  const JsonValue trace = parse_json(folder_.read("t.json"), 16);
  std::string events;
  for (const JsonValue& event : trace.list_at("traceEvents"))
    events += str(event.at("ph").as_string(), ':', event.at("name").as_string(), ' ');
  EXPECT_EQ(events, "M:thread_name X:head X:conv1 X:norm1 X:tail ");
  EXPECT_TRUE(weft("inspect m.json -O0 --profile t.json --html", 0,
                   {"Slowest nodes", "fill=\"#f58a3c\"", "cpu, stream 0"}));
  EXPECT_TRUE(weft("inspect m.json --profile t.json --dot", 1, {"profile with the same"}));
  EXPECT_TRUE(weft("inspect -O0 --dot m.json", 0, {"n0 -> n1", "n4 -> n5"}));
  EXPECT_TRUE(weft("inspect m.json --html page.html"));
  EXPECT_TRUE(folder_.read("page.html").starts_with("<!DOCTYPE html>"));
}

TEST_F(CliReport, ADrawingHasTheShapesOfTheInputsThatItNames) {
  write_graph("view.json", kVectorX,
              R"({"op": "frame", "inputs": ["x"], "outputs": ["f"], "attrs": {"length": 4, "hop": 2}},
                 {"op": "neg", "inputs": ["f"], "outputs": ["y"]},
                 {"op": "shapeOf", "inputs": ["x"], "outputs": ["s"]})");
  EXPECT_TRUE(weft("inspect view.json --shape 10 --dot", 0,
                   {"inputs: x float32[10]", R"(float32[4, 4]\nview)", R"(output\ny\nfloat32[4, 4])"}));
  EXPECT_TRUE(weft("inspect view.json --shape 10 --fetch s --dot", 0, {"no kernel"}));
  EXPECT_TRUE(weft("inspect m.json --html", 0, {"inputs: x float32[1, 4, 5, 5]", "+1 fused"}));
}

// `a` is still needed below, so `b` has to step aside, and comes before `d` in the graph.
TEST_F(CliReport, APageKeepsAChainInItsColumn) {
  write_graph(
      "two.json",
      R"({"name": "c", "dtype": "float32", "shape": [2]}, {"name": "a", "dtype": "float32", "shape": [2]})",
      R"({"op": "neg", "inputs": ["a"], "outputs": ["b"]},
                 {"op": "exp", "inputs": ["c"], "outputs": ["d"]},
                 {"op": "clip", "inputs": ["a", "b", "d"], "outputs": ["y"]})");
  ASSERT_TRUE(weft("inspect two.json -O0 --html"));
  const auto left_of = [&](std::string_view name) {
    const size_t start = out_.rfind("translate(", out_.find(str("<title>", name, '\n')));
    return out_.substr(start, out_.find(' ', start) - start);
  };
  EXPECT_EQ(left_of("d"), left_of("c"));
  EXPECT_NE(left_of("b"), left_of("a"));
}

TEST_F(CliReport, APlanSaysWhyNodesStayOnTheCpu) {
  write_graph("sparse.json", R"({"name": "x", "dtype": "bool", "shape": [3]})",
              R"({"op": "nonZero", "inputs": ["x"], "outputs": ["y"], "name": "find"})");
  EXPECT_TRUE(weft("inspect sparse.json --plan --device auto", 0, {"On the CPU, and why", ": 'find'"}));
}

TEST_F(CliReport, TheReferenceOfCompareIgnoresDevicesInSubgraphs) {
  const std::string branch = R"({"inputs": [{"name": "a", "dtype": "float32"}], "outputs": ["b"],
      "nodes": [{"op": "neg", "inputs": ["a"], "outputs": ["b"], "device": "cuda:99"}]})";
  write_graph("if.json", str(R"({"name": "c", "dtype": "bool", "shape": []}, )", kVectorX),
              str(R"({"op": "if", "inputs": ["c", "x"], "outputs": ["y"], "subgraphs": [)", branch, ", ",
                  branch, "]}"));
  EXPECT_TRUE(weft("compare if.json --device auto", 0, {"y  agrees"}));
}

// Folding the norm into the weights rounds differently, which a tolerance of zero shows.
TEST_F(CliReport, CompareFindsTheFirstNodeThatDiverges) {
  EXPECT_TRUE(weft("compare m.json", 0, {"y  agrees"}));
  EXPECT_TRUE(weft("compare m.json -O0 --rtol 0 --atol 0", 0, {"largest error 0"}));
  Tensor weights = Tensor::zeros(DType::kFloat32, {8, 4, 1, 1});
  for (int64_t row = 0; row < 8; ++row)
    weights.data<float>()[row * 4] = 0.3F;  // So that the product alone is exact.
  save("w.npy", weights);
  EXPECT_TRUE(weft("compare m.json --rtol 0 --atol 0", 1,
                   {"DIVERGES", "first to diverge is node 'norm1'", "'conv1'", "largest error"}));
}

TEST_F(CliReport, OpsDescribesThePublicRegistry) {
  EXPECT_TRUE(weft("ops gemm", 0, {"gemm(a: T, b: T, c?: T) -> y: T", "transA", "cpu"}));
  EXPECT_TRUE(weft("ops gem", 1, {"did you mean"}));
  EXPECT_TRUE(weft("ops linear", 1, {"unknown op"}));
  ASSERT_TRUE(weft("ops flatten --json"));
  const JsonValue op = printed_json();
  EXPECT_EQ(op.list_at("attributes")[0].at("default").as_string(), "c");
  EXPECT_TRUE(op.list_at("inputs")[0].at("variadic").as_bool());
  ASSERT_TRUE(weft("ops --json"));
  EXPECT_GT(printed_json().as_list().size(), 100);
  EXPECT_TRUE(weft("ops --markdown", 0, {"### sortCooIndices"}));
}

TEST_F(CliReport, DevicesListsTheCpuAndThenAGpuOrTheReasonForNone) {
  EXPECT_TRUE(weft("devices", 0, {"cpu", "thread", "cuda"}));
  ASSERT_TRUE(weft("devices --json"));
  const JsonValue devices = printed_json();
  EXPECT_TRUE(devices.as_list()[0].at("usable").as_bool());
  ASSERT_GT(devices.as_list().size(), 1);
  const JsonValue& gpu = devices.as_list()[1];
  EXPECT_FALSE(gpu.at(gpu.at("usable").as_bool() ? "description" : "reason").as_string().empty());
}

TEST_F(CliReport, NamesFromAModelStayText) {
  const std::string name = R"("\u001b[2J\u009b</title><script>\"]; evil -> n0\\")";
  folder_.write(
      "odd.json",
      str(R"({"metadata": {)", name, ": ", name, R"(}, "inputs": [{"dtype": "float32", "name": )", name,
          R"(, "shape": [)", name, R"(]}], "nodes": [{"op": "log", "outputs": ["y"], "inputs": [)", name,
          R"(], "name": )", name, R"(}], "outputs": [{"from": "y", "name": )", name, "}]}"));
  for (const char* command :
       {"run --shape 9 -o out.npz", "inspect --plan", "inspect --json", "inspect --dot", "inspect --html",
        "bench --duration 0", "profile --duration 0 --json", "compare"}) {
    ASSERT_TRUE(weft(str(command, " odd.json"))) << command;
    EXPECT_EQ((out_ + err_).find_first_of("\x1b\x9b"), std::string::npos) << command;
    if (out_.starts_with('{')) printed_json();
  }
  EXPECT_TRUE(weft("run odd.json --shape 9 --check-finite", 1, {"\\x1b[2J"}));
  EXPECT_TRUE(weft("inspect odd.json --dot", 0, {R"(<script>\"]; evil -> n0\\\n)"}));
  ASSERT_TRUE(weft("inspect odd.json --html"));
  EXPECT_EQ(out_.find("<script"), std::string::npos);
}

TEST_F(CliReport, ListsWhatEachPassDid) {
  write_graph(
      "swish.json", kVectorX,
      R"({"op": "sigmoid", "inputs": ["x"], "outputs": ["s"]}, {"op": "mul", "inputs": ["x", "s"], "outputs": ["m"]},
                 {"op": "exp", "inputs": ["m"], "outputs": ["y"], "name": "last"})");
  EXPECT_TRUE(weft("inspect swish.json --passes", 0,
                   {"fuse_swish", "-1 mul, -1 sigmoid, +1 silu", "-1 exp, -1 silu, +1 pointwise"}));
  ASSERT_TRUE(weft("inspect swish.json --passes --json"));
  const JsonValue last = printed_json().list_at("passes").back();
  EXPECT_EQ(last.at("name").as_string(), "fuse_pointwise");
  EXPECT_EQ(last.at("nodes_before").as_int(), 2);
  EXPECT_EQ(last.at("changes").at("pointwise").as_int(), 1);
  EXPECT_TRUE(
      weft("profile swish.json --shape 9 --json", 0, {R"("name": "last")", R"("fused": ["m", "s"])"}));
}

}  // namespace
}  // namespace weft::testing
