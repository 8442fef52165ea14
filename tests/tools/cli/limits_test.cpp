// Files past the default limits, in a process that may map only 1 GiB.
#include "tests/support/onnx_writer.h"
#include "tests/tools/cli/cli.h"

namespace weft::testing {
namespace {

std::string repeated(std::string_view piece, int64_t count) {
  std::string text;
  for (; count > 0; --count) text += piece;
  return text;
}

class CliLimits : public Cli {
 protected:
  ::testing::AssertionResult refused(std::string_view model, const std::vector<std::string_view>& fragments) {
    folder_.write("model", model);
#ifdef WEFT_SANITIZED
    return weft("run model", 1, fragments);  // The sanitizers reserve terabytes of addresses.
#else
    return weft(str("--version; ulimit -v 1048576; '", WEFT_PROGRAM, "' run model"), 1, fragments);
#endif
  }
};

TEST_F(CliLimits, TooManyNodes) {
  const int64_t count = Limits().nodes + 1;
  const std::string_view node = R"({"op":"neg","inputs":["x"],"outputs":[""]})";
  EXPECT_TRUE(refused(str(R"({"outputs": [], "nodes": [)", repeated(str(node, ','), count - 1), node, "]}"),
                      {"model: ", "more than 2000000 nodes", "--max-nodes"}));
  const std::string nodes = repeated(OnnxGraph().node("Neg", {"x"}, {"y"}).proto().bytes(), count);
  EXPECT_TRUE(refused(Message().add(1, 10).add(7, nodes).bytes(), {"more than 2000000 nodes"}));
}

TEST_F(CliLimits, TooDeep) {
  EXPECT_TRUE(refused(R"({"nodes": )" + std::string(5'000'000, '['), {"more than 64 deep", "--max-nesting"}));
}

TEST_F(CliLimits, TooManyAxes) {
  EXPECT_TRUE(refused(str(R"({"inputs": [{"name": "x", "dtype": "int8", "shape": [)", repeated("1,", 100'000),
                          R"(1]}], "outputs": ["x"]})"),
                      {"input 'x'", "12"}));
}

TEST_F(CliLimits, FunctionsThatDouble) {
  const auto calls = [](const std::string& callee) {
    return OnnxGraph().parameters({"a"}).node(callee, {"a"}, {"b"}).node(callee, {"b"}, {"c"}).output("c");
  };
  Message model = OnnxGraph().input("x", iota({1})).node("local.F50", {"x"}, {"y"}).output("y").model();
  for (int level = 0; level <= 50; ++level) {
    model.add(25, calls(level == 0 ? "Neg" : str("local.F", level - 1)).function(str('F', level)));
  }
  EXPECT_TRUE(refused(model.bytes(), {"more than 2000000 nodes"}));
}

TEST_F(CliLimits, AConstantOfTerabytes) {
  OnnxGraph graph = OnnxGraph().initializer("sizes", i64({2}, {1 << 20, 1 << 20}));
  graph.node("ConstantOfShape", {"sizes"}, {"y"}).output("y");
  EXPECT_TRUE(refused(graph.model().bytes(), {"cannot allocate 4398046511104 bytes"}));
}

TEST_F(CliLimits, InputsCountTowardsTheMemoryCap) {
  write_graph("model.json", kVectorX, kNegateX);
  EXPECT_TRUE(weft("bench model.json --shape x=400000000 --max-memory 100M", 1, {"input 'x'", "memory cap"}));
  // The input and the output each fit, but not both.
  EXPECT_TRUE(weft("run model.json --shape x=200000 --max-memory 1M", 1, {"memory cap"}));
  EXPECT_TRUE(weft("run model.json --shape x=200000 --max-memory 2M"));
}

TEST_F(CliLimits, AnArchiveIsTheSameInEveryTimeZone) {
  write_graph("model.json", kVectorX, kNegateX);
  for (const char* zone : {"UTC0", "JST-9"})
    EXPECT_TRUE(weft(
        str("--version; TZ=", zone, " '", WEFT_PROGRAM, "' run model.json --shape x=3 -o ", zone, ".npz")));
  EXPECT_EQ(folder_.read("UTC0.npz"), folder_.read("JST-9.npz"));
}

}  // namespace
}  // namespace weft::testing
