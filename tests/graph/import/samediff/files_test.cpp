#include "tests/graph/import/samediff/writer.h"

namespace weft::testing {
namespace {

Names output_names(const Graph& graph) {
  Names names;
  for (const GraphOutput& output : graph.outputs) names.push_back(output.name);
  return names;
}

TEST(Arrays, AreReadInEveryDtypeOrderAndByteOrder) {
  using enum DType;
  Random random(1);
  for (const DType dtype : {kBool, kInt8, kInt16, kInt32, kInt64, kUInt8, kUInt16, kUInt32, kUInt64, kFloat16,
                            kBFloat16, kFloat32, kFloat64}) {
    for (const Shape& shape : {Shape{}, {2, 1, 3, 4}, {2, 0}}) {
      const Tensor value = random.tensor(dtype, shape, -1000, 1000);
      FlatFile file;
      file.constant("c", value, 'c', true);
      file.constant("f", value, 'f', true);
      file.constant("little", value, 'f', false);
      for (const Tensor& read : run_graph(file.load({"c", "f", "little"}), {}))
        EXPECT_TRUE(identical(read, value));
    }
  }
}

TEST(Arrays, AreCheckedAgainstTheirBytes) {
  const auto load = [](const Ints& shape_info) {
    FlatFile file;
    file.constant("w", iota({2, 3})).shape_info = shape_info;
    return file.load({"w"});
  };
  EXPECT_EQ(run_graph(load({0, 8, 1, 99}), {})[0].shape(), Shape{0});
  EXPECT_ERROR(load({2, 2, 4, 4, 1, 0, 1, 99}), "variable 'w'", "24 bytes", "takes 32");
  EXPECT_ERROR(load({2, 2, 3, 4, 1, 0, 1, 99}), "strides [4, 1]");
  EXPECT_ERROR(load({2, int64_t{1} << 32, int64_t{1} << 32, 1, 1, 0, 1, 99}), "64 bits");
  EXPECT_ERROR(load({2, -2, -3, 3, 1, 0, 1, 99}), "negative");
  EXPECT_ERROR(load({3, 2, 3, 3, 1, 0, 1, 99}), "8 numbers");
}

FlatFile training_graph() {
  FlatFile file;
  file.placeholder("in", DType::kFloat32, Ints{-1, 2});
  file.placeholder("label", DType::kFloat32, Ints{-1, 1});
  file.constant("w", f32({2, 1}, {1, 10})).kind = 0;
  file.add("out", "mmul", {"in", "w"});
  file.add("error", "squaredsubtract", {"out", "label"});
  file.add("mean", "reduce_mean", {"error"});
  file.add("penalty", "some_norm", {"w"});
  file.add("total", "add", {"mean", "penalty"});
  file.set_loss("total");
  return file;
}

TEST(Results, AreByDefaultWhatTheLossJudges) {
  const Graph graph = training_graph().load();
  EXPECT_EQ(output_names(graph), Names{"out"});
  ASSERT_EQ(graph.inputs.size(), 1);
  EXPECT_EQ(graph.inputs[0].advised_shape, (Shape{-1, 2}));
  EXPECT_EQ(training_graph().load({"mean"}).inputs.size(), 2);
  EXPECT_ERROR(training_graph().load({"meen"}), "did you mean 'mean'", "'out'");
}

TEST(Placeholders, TakeOtherSizesThanDeclared) {
  FlatFile file;
  file.placeholder("x", DType::kFloat32, Ints{5});
  file.placeholder("any", DType::kFloat32, std::nullopt);
  file.add("y", "add", {"x", "any"});
  EXPECT_TRUE(close(file.run("y", {iota({2}), iota({2, 1})}), f32({2, 2}, {0, 1, 1, 2})));
}

TEST(Refusals, ListEveryMissingOpAtOnce) {
  FlatFile file = training_graph();
  file.add("odd", {"total"}, {.op = "cube_derivative", .family = Family::kTransformStrict, .number = 999});
  EXPECT_ERROR(file.load({"odd"}), "'some_norm', at 'penalty'", "'cube_derivative' (type 3, number 999)");
}

TEST(Refusals, SayWhatAFileIsAndWhatToDo) {
  FlatFile old;
  old.add("y", "\x01\x02", {});
  EXPECT_ERROR(old.load(), "2018", "make the graph again");
  EXPECT_ERROR(load_bytes(training_graph().bytes().substr(0, 300)), "truncated", "2018");
  EXPECT_ERROR(load_bytes(std::string("SDNB\0\0\0\1", 8)), "SDNB container", "asFlatFile");
  EXPECT_ERROR(load_bytes("PK\x03\x04...."), ".sdz", "asFlatFile");
}

TEST(Refusals, AreTheWorstThatDamageCauses) {
  const std::string intact = training_graph().bytes();
  int refused = 0;
  for (size_t position = 0; position < intact.size(); ++position) {
    for (const char byte : {'\0', '\2', '\xff'}) {
      std::string damaged = intact;
      damaged[position] = byte;
      try {
        load_bytes(damaged, {"mean"});
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace weft::testing
