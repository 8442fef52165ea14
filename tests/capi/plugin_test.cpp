#include <cmath>

#include "tests/capi/models.h"

namespace capi_test {
namespace {

TEST(Plugin, RunsOnlyOnceItIsAskedFor) {
  weft::Graph graph;
  graph.add_input("x", WEFT_FLOAT32, {-1, 2});
  EXPECT_THROW(graph.add_node("example.SoftClip", {"x"}, {"y"}), weft::Error);
  weft::load_plugin(WEFT_SOFT_CLIP_PLUGIN);
  weft::load_plugin(WEFT_SOFT_CLIP_PLUGIN);
  graph.add_node("transpose", {"x"}, {"turned"});
  graph.add_node("example.SoftClip", {"turned"}, {"y"}, R"({"limit": 2})");
  graph.add_output("y");
  const weft::Model model(graph);
  EXPECT_EQ(model.outputs()[0]->rank, 2);

  weft::Context context(model);
  const std::vector<float> x = {0, 1, -100, 100};
  context.bind_input("x", x.data(), {2, 2});
  context.run();
  EXPECT_EQ(values_of(context.output("y")), (std::vector<float>{0, -2, 2 * std::tanh(0.5F), 2}));

  graph.add_constant("c", x.data(), {4});
  const char* input = "c";
  const char* output = "z";
  EXPECT_TRUE(
      failed(weft_graph_add_node(graph.get(), "example.SoftClip", &input, 1, &output, 1, R"({"limit": -1})"),
             WEFT_ERROR_ARGUMENT, "node 'z' (example.SoftClip of float32[4]): 'limit' must be positive"));
}

TEST(Plugin, SaysWhyALibraryIsNone) {
  EXPECT_TRUE(failed(weft_plugin_load("no/such/library.so"), WEFT_ERROR_IO, "no/such/library.so"));
  EXPECT_TRUE(failed(weft_plugin_load(WEFT_SHARED_LIBRARY), WEFT_ERROR_ARGUMENT, "weft_plugin_init"));
}

}  // namespace
}  // namespace capi_test
