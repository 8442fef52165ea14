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

}  // namespace
}  // namespace weft::testing
