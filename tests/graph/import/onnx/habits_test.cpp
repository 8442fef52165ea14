// Where what exporters write and ONNX Runtime runs is not the specification's letter.
#include <cmath>
#include <numbers>

#include "graph/load.h"
#include "runtime/context.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/scratch_folder.h"

namespace weft::testing {
namespace {

const Dim kFree = Dim::unknown();

TEST(OnnxHabits, AForLoopCanBreak) {
  OnnxGraph body;
  body.parameters({"i", "was", "v"})
      .node("Add", {"v", "v"}, {"w"})
      .node("LessOrEqual", {"w", "limit"}, {"on"});
  OnnxGraph graph;
  graph.input("x", f32({}, {1})).initializer("trips", i64({}, {6})).initializer("limit", f32({}, {5}));
  graph.node("Loop", {"trips", "", "x"}, {"y"}, {{"body", body.output("on").output("w")}}).output("y");
  EXPECT_TRUE(identical(run_graph(graph.read(), {f32({}, {1})})[0], f32({}, {8})));
  EXPECT_TRUE(identical(run_graph(graph.read(), {f32({}, {0.0625})})[0], f32({}, {4})));
}

TEST(OnnxHabits, TheLargestEndIsOpenInEitherDirection) {
  for (const int64_t end : {int64_t{INT32_MAX}, INT64_MAX}) {
    const Tensor back = i64({1}, {-1});
    OnnxGraph graph;
    graph.input("x", iota({3}))
        .input("step", back)
        .initializer("back", back)
        .initializer("end", i64({1}, {end}));
    graph.node("Slice", {"x", "back", "end", "", "back"}, {"fixed"}).output("fixed");
    graph.node("Slice", {"x", "back", "end", "", "step"}, {"fed"}).output("fed");
    for (const Tensor& y : run_graph(graph.read(), {iota({3}), back}))
      EXPECT_TRUE(identical(y, f32({3}, {2, 1, 0})));
    EXPECT_TRUE(identical(run_graph(graph.read(), {iota({3}), i64({1}, {1})})[1], f32({1}, {2})));
  }
}

TEST(OnnxHabits, SqueezingNoAxesSqueezesAll) {
  OnnxGraph graph;
  graph.input("x", iota({1, 2, 1})).initializer("none", i64({0}, {})).node("Squeeze", {"x", "none"}, {"y"});
  EXPECT_TRUE(identical(run_graph(graph.output("y").read(), {iota({1, 2, 1})})[0], iota({2})));
}

TEST(OnnxHabits, APoolWhoseWindowDoesNotFitGivesNothing) {
  for (const char* op : {"MaxPool", "AveragePool"}) {
    OnnxGraph graph;
    graph.input("x", {DType::kFloat32, {1, 2, 4, kFree}});
    graph.node(op, {"x"}, {"y"}, {{"kernel_shape", Ints{2, 4}}, {"strides", Ints{2, 2}}}).output("y");
    for (const bool optimize : {false, true})
      EXPECT_EQ(run_graph(graph.read(), {iota({1, 2, 4, 2})}, optimize)[0].shape(), (Shape{1, 2, 2, 0}));
    EXPECT_ERROR(run_graph(graph.read(), {iota({1, 2, 4, 1})}), "the window spans 4");
  }
}

TEST(OnnxHabits, OneNameMayStandForTwoSizes) {
  OnnxGraph onnx;
  onnx.input("x", {DType::kFloat32, {kFree}}, {"batch"}).input("step", {DType::kFloat32, {kFree}}, {"batch"});
  onnx.node("Add", {"x", "step"}, {"y"}).node("Shape", {"x"}, {"a"}).node("Shape", {"step"}, {"b"});
  onnx.node("Concat", {"a", "b"}, {"sizes"}, {{"axis", 0}}).output("y").output("sizes");
  const ScratchFolder folder;
  save_graph(onnx.read(), folder / "model.weft");
  for (const Graph& graph : {onnx.read(), load_graph(folder / "model.weft", {})}) {
    Context context(Model::create(graph));
    EXPECT_EQ(context.model().describe(context.model().output_type(0)), "float32[batch]");
    std::vector<std::string> warnings;
    for (int run = 0; run < 2; ++run) {
      context.set_input("x", iota({2}));
      context.set_input("step", f32({1}, {10}));
      context.run();
      for (const std::string& warning : context.take_warnings()) warnings.push_back(warning);
    }
    EXPECT_TRUE(identical(context.output("y"), f32({2}, {10, 11})));
    EXPECT_EQ(to_ints(context.output("sizes")), (Ints{2, 1}));
    ASSERT_EQ(warnings.size(), 1U);
    EXPECT_NE(warnings[0].find("batch = 2"), std::string::npos) << warnings[0];
  }
}

TEST(OnnxHabits, ABatchOfZeroIsAnyBatch) {
  OnnxGraph graph;
  graph.input("a", iota({0, 2})).input("b", iota({0, 2})).node("Add", {"a", "b"}, {"y"}).output("y");
  Context context(Model::create(graph.read()));
  for (const char* name : {"a", "b"}) context.set_input(name, iota({1, 2}));
  context.run();
  EXPECT_TRUE(identical(context.output("y"), f32({1, 2}, {0, 2})));
  EXPECT_EQ(context.take_warnings().size(), 1U);
}

OnnxGraph pytorch_atan2(double pi) {
  OnnxGraph graph;
  graph.input("y", iota({7})).input("x", iota({7}));
  graph.initializer("zero", f32({}, {0})).initializer("pi", f32({}, {pi}));
  graph.node("Div", {"y", "x"}, {"slope"}).node("Atan", {"slope"}, {"a"});
  graph.node("Add", {"a", "pi"}, {"second"}).node("Sub", {"a", "pi"}, {"third"});
  graph.node("Greater", {"y", "zero"}, {"above"}).node("Where", {"above", "second", "third"}, {"left"});
  graph.node("Less", {"x", "zero"}, {"behind"}).node("Where", {"behind", "left", "a"}, {"angle"});
  return graph.output("angle");
}

TEST(OnnxHabits, PyTorchsSpellingOfAtan2IsATrueOne) {
  constexpr double kPi = std::numbers::pi;
  const std::vector inputs{f32({7}, {0, 0, 0, 1, 1, -1, -1}), f32({7}, {0, 1, -1, 0, -1, -1, 1})};
  for (const bool optimize : {false, true}) {
    EXPECT_TRUE(close(run_graph(pytorch_atan2(kPi).read(), inputs, optimize)[0],
                      f32({7}, {0, 0, kPi, kPi / 2, kPi * 3 / 4, -kPi * 3 / 4, -kPi / 4})));
  }
  EXPECT_EQ(count_ops(pytorch_atan2(3.14).read(), "atan2"), 0);
}

}  // namespace
}  // namespace weft::testing
