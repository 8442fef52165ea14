// Files as they come, and what is said about those that cannot be read.
#include <cstdlib>
#include <filesystem>

#include "graph/import/onnx/onnx.h"
#include "ops/core/registry.h"
#include "os/atomic_file.h"
#include "runtime/context.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"

namespace weft::testing {
namespace {

const Tensor kX = f32({2}, {1, -2});

OnnxGraph with_x() { return OnnxGraph().input("x", kX); }

Tensor read_tensor(const Message& proto, const ValueType& expected = {}) {
  return read_onnx_value(Bytes::copy_of(proto.bytes()), expected);
}

TEST(OnnxFile, NodesComeInAnyOrder) {
  OnnxGraph graph =
      with_x().node("Add", {"a", "b"}, {"y"}).node("Neg", {"a"}, {"b"}).node("Abs", {"x"}, {"a"});
  EXPECT_TRUE(identical(run_graph(graph.output("y").output("b").read(), {kX})[1], f32({2}, {-1, -2})));
}

TEST(OnnxFile, ALongChainWrittenBackwardsNeedsNoDeepRecursion) {
  constexpr int kLength = 20'000;
  OnnxGraph graph = OnnxGraph().input("v0", kX);
  for (int i = kLength; i > 0; --i) graph.node("Neg", {str('v', i - 1)}, {str('v', i)});
  EXPECT_EQ(count_ops(graph.output(str('v', kLength)).read(), "neg"), kLength);
}

TEST(OnnxFile, FaultsInTheWiringAreNamed) {
  EXPECT_ERROR(with_x().node("Add", {"x", "b"}, {"a"}).node("Neg", {"a"}, {"b"}).output("b").read(), "cycle",
               "'a', 'b'");
  EXPECT_ERROR(with_x().node("Neg", {"x"}, {"hidden"}).node("Neg", {"hiden"}, {"y"}).output("y").read(),
               "node 'y'", "'hiden'", "did you mean 'hidden'");
  EXPECT_ERROR(with_x().node("Neg", {"x"}, {"y"}).node("Abs", {"x"}, {"y"}).output("y").read(),
               "defined twice");
  EXPECT_ERROR(with_x().node("Identity", {"x"}, {"y", "z"}).output("z").read(), "no output 1");
  EXPECT_ERROR(with_x().node("Expand", {"x", ""}, {"y"}).output("y").read(), "input 1 is missing");
  EXPECT_ERROR(with_x().node("Flatten", {"x"}, {"y"}, {{"axis", "one"}}).output("y").read(), "'axis'",
               "an int");
  EXPECT_ERROR(with_x().read(), "no outputs");
}

TEST(OnnxFile, OneErrorListsEveryGap) {
  const OnnxGraph branch = OnnxGraph().node("ai.onnx.ml.CastMap", {"a"}, {"inner"}).output("inner");
  OnnxGraph graph = with_x().node("Frob", {"x"}, {"a"}).node("Frob", {"x"}, {"b"});
  graph.node("If", {"b"}, {"c"}, {{"then_branch", branch}, {"else_branch", branch}});
  graph.node("StringSplit", {"c"}, {"y"}).output("y");
  EXPECT_ERROR(graph.read(20), "Frob (opset 20) on float32 in node 'a' (and 1 more)", "ai.onnx.ml.CastMap",
               "StringSplit (opset 20)", "text processing is out of scope");
}

TEST(OnnxFile, FetchingSkipsWhatIsUnsupportedOrUnneeded) {
  const Message sparse_type = Message().add(8, Message().add(1, 1));
  OnnxGraph graph = with_x().field(11, Message().add(1, "thin").add(2, sparse_type));
  graph.node("Neg", {"x"}, {"a"}).node("Frob", {"a", "thin"}, {"y"}).output("y");
  EXPECT_ERROR(graph.read(), "input 'thin'", "sparse", "Frob");
  EXPECT_TRUE(identical(run_graph(graph.read(21, {.fetch = {"a"}}), {kX})[0], f32({2}, {-1, 2})));
  EXPECT_ERROR(graph.read(21, {.fetch = {"b"}}), "no value named 'b'");
}

TEST(OnnxFile, AnInitializerListedAsAnInputIsADefault) {
  const OnnxGraph graph =
      with_x().input("w", kX).initializer("w", kX).node("Add", {"x", "w"}, {"y"}).output("y");
  EXPECT_EQ(OnnxGraph::read(graph.model(9, 3)).inputs.size(), 1U);
  EXPECT_TRUE(identical(run_graph(graph.read(), {kX})[0], f32({2}, {2, -4})));
  EXPECT_TRUE(identical(run_graph(graph.read(), {kX, iota({2})})[0], f32({2}, {1, -1})));
}

TEST(OnnxFile, WrongTypesOfValuesAndNewerVersionsDoNoHarm) {
  const Message wrong = Message().add(1, "y").add(2, Message().add(1, Message().add(1, 7).add(2, Message())));
  const OnnxGraph graph = with_x().node("Abs", {"x"}, {"y"}).field(13, wrong).field(12, wrong);
  std::vector<std::string> warnings;
  EXPECT_TRUE(identical(run_graph(OnnxGraph::read(graph.model(99, 99), {.warnings = &warnings}), {kX})[0],
                        f32({2}, {1, 2})));
  EXPECT_EQ(warnings.size(), 1U);
}

TEST(OnnxFile, OnlyRealNamesTieAxesTogether) {
  const auto warnings = [](std::string_view name) {
    const ValueType type(DType::kFloat32, {Dim::unknown(), Dim::unknown()});
    Context context(Model::create(OnnxGraph().input("x", type, {name, name}).output("x").read()));
    context.set_input("x", iota({2, 3}));
    context.run();
    return context.take_warnings().size();
  };
  EXPECT_EQ(warnings("?"), 0U);
  EXPECT_EQ(warnings("None"), 0U);
  EXPECT_EQ(warnings("n"), 1U);
}

TEST(OnnxFile, EveryTruncationIsRefusedAndNoMutationCrashes) {
  const OnnxGraph branch = OnnxGraph().node("Transpose", {"w"}, {"t"}, {{"perm", Ints{1, 0}}}).output("t");
  OnnxGraph graph = OnnxGraph().input("c", Tensor::scalar(true)).initializer("w", iota({2, 3}));
  graph.node("If", {"c"}, {"y"}, {{"then_branch", branch}, {"else_branch", branch}}).output("y");
  const std::string whole = graph.model().bytes();
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(read_onnx(Bytes::copy_of(whole.substr(0, size)), ""), Error) << size;
  }
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string mutant = whole;
    mutant[random.integer(0, std::ssize(whole) - 1)] = static_cast<char>(random.bits());
    refused += fails_with([&] { read_onnx(Bytes::copy_of(mutant), ""); }, {}) ? 1 : 0;
  }
  EXPECT_GT(refused, 1000);
}

TEST(OnnxTensor, ElementsMayLieInTypedFields) {
  EXPECT_TRUE(
      identical(read_tensor(tensor_header("", DType::kFloat32, {2}).add_float(4, 1).add_float(4, -2)), kX));
  EXPECT_TRUE(identical(read_tensor(tensor_header("", DType::kInt8, {2}).add(5, -3).add(5, 4)),
                        from_floats(DType::kInt8, {2}, {-3, 4})));
  EXPECT_TRUE(identical(read_tensor(tensor_header("", DType::kFloat16, {}).add(5, 0x3e00)),
                        from_floats(DType::kFloat16, {}, {1.5})));
  EXPECT_TRUE(identical(read_tensor(tensor_header("", DType::kInt64, {2}).add(7, "\x05\xac\x02")),
                        i64({2}, {5, 300})));
  const Tensor nibbles = read_tensor(tensor_header("", DType::kInt4, {3}).add(5, 0xf1).add(5, 0x07));
  EXPECT_TRUE(identical(evaluate("cast", {nibbles}, {{"dtype", DType::kInt32}}), i32({3}, {1, -1, 7})));
}

TEST(OnnxTensor, SizesAreCheckedBeforeAnythingIsAllocated) {
  EXPECT_ERROR(read_tensor(tensor_header("", DType::kFloat32, {int64_t{1} << 40}).add_float(4, 1)),
               "4 bytes of data");
  EXPECT_ERROR(read_tensor(tensor_header("", DType::kFloat32, {-1})), "negative");
  EXPECT_THROW(read_tensor(tensor_header("", DType::kFloat32, {INT64_MAX, 4})), Error);
}

TEST(OnnxTensor, SequencesAndOptionalsAreReadAsExpected) {
  ValueType type = ValueType::sequence(DType::kFloat32);
  const Message sequence =
      Message().add(2, 1).add(3, tensor_proto("", iota({3}))).add(3, tensor_proto("", kX));
  EXPECT_TRUE(identical(read_tensor(sequence, type).items()[1], kX));
  type.optional = true;
  EXPECT_EQ(read_tensor(Message().add(5, sequence), type).items().size(), 2U);
  EXPECT_EQ(read_tensor(Message().add(1, "name"), type).kind(), ValueKind::kNothing);
}

TEST(OnnxTensor, ASparseInitializerBecomesDense) {
  const auto read = [](const Tensor& indices) {
    const Message sparse =
        Message().add(1, tensor_proto("w", kX)).add(2, tensor_proto("", indices)).add(3, 2).add(3, 2);
    return run_graph(OnnxGraph().field(15, sparse).output("w").read(), {})[0];
  };
  EXPECT_TRUE(identical(read(i64({2}, {1, 2})), f32({2, 2}, {0, 1, -2, 0})));
  EXPECT_TRUE(identical(read(i64({2, 2}, {0, 1, 1, 0})), f32({2, 2}, {0, 1, -2, 0})));
  EXPECT_ERROR(read(i64({2}, {1, 4})), "initializer 'w'", "index 4");
}

class OnnxFolder : public ::testing::Test {
 protected:
  OnnxFolder() : folder_(::testing::TempDir() + "weft-onnx-XXXXXX") {
    EXPECT_NE(mkdtemp(folder_.data()), nullptr);
  }
  ~OnnxFolder() override { std::filesystem::remove_all(folder_); }

  Tensor read_external(std::string_view location, std::string_view offset) const {
    Message weight = tensor_header("w", DType::kFloat32, {2}).add(14, 1);
    weight.add(13, Message().add(1, "location").add(2, location))
        .add(13, Message().add(1, "offset").add(2, offset));
    const Bytes file = Bytes::copy_of(OnnxGraph().field(5, weight).output("w").model().bytes());
    return run_graph(read_onnx(file, folder_), {})[0];
  }

  std::string folder_;
};

TEST_F(OnnxFolder, ExternalDataIsFoundThroughLinksButNotOutside) {
  write_file(folder_ + "/blob", str("pad", std::string_view(kX.data<char>(), kX.byte_size())));
  std::filesystem::create_symlink("blob", folder_ + "/weights");
  EXPECT_TRUE(identical(read_external("weights", "3"), kX));
  EXPECT_ERROR(read_external("weights", "4"), "initializer 'w'", "'weights'", "truncated");
  EXPECT_ERROR(read_external("weights", "-1"), "offset");
  EXPECT_ERROR(read_external("absent", "0"), "absent");
  EXPECT_ERROR(read_external("inner/../blob", "3"), "..");
  EXPECT_ERROR(read_external(folder_ + "/blob", "3"), "leaves the model's folder");
}

// The weight is a hole in a sparse file, so it takes neither disk nor memory.
TEST_F(OnnxFolder, AModelPastFourGibibytesIsMappedAndNotCopied) {
  constexpr uint64_t kSize = uint64_t{5} << 30U;
  const auto opening = [&](const Message& before, int field, const std::string& inner) {
    std::string length = Message().add(field, static_cast<int64_t>(inner.size() + kSize)).bytes();
    length[0] = static_cast<char>(field * 8 + 2);
    return before.bytes() + length + inner;
  };
  const std::string weight = opening(tensor_header("w", DType::kUInt8, {kSize}), 9, "");
  const std::string head =
      opening(Message().add(1, 10), 7, opening(OnnxGraph().output("w").proto(), 5, weight));
  const std::string path = folder_ + "/large.onnx";
  write_file(path, head);
  std::filesystem::resize_file(path, head.size() + kSize);

  const Bytes file = read_file(path);
  const Graph graph = read_onnx(file, folder_);
  EXPECT_EQ(graph.values[graph.outputs[0].value].constant.bytes(), file.data() + head.size());
}

OnnxAttribute reference(std::string_view name, std::string_view target) {
  return OnnxAttribute(Message().add(1, name).add(21, target));
}

TEST(OnnxFunction, CallsPassAttributesOnAndUseDefaults) {
  const Message leak = OnnxGraph()
                           .parameters({"a"})
                           .node("LeakyRelu", {"a"}, {"b"}, {reference("alpha", "slope")})
                           .output("b")
                           .function("Leak")
                           .add(11, OnnxAttribute("slope", 0.5).proto);
  const Message outer = OnnxGraph()
                            .parameters({"a", "unused"})
                            .node("local.Leak", {"a"}, {"b"}, {reference("slope", "s")})
                            .output("b")
                            .function("Outer");
  OnnxGraph graph =
      with_x().node("local.Outer", {"x"}, {"y"}, {{"s", 3.0}}).node("local.Outer", {"x"}, {"z"});
  const auto results =
      run_graph(OnnxGraph::read(graph.output("y").output("z").model().add(25, leak).add(25, outer)), {kX});
  EXPECT_TRUE(identical(results[0], f32({2}, {1, -6})));
  EXPECT_TRUE(identical(results[1], f32({2}, {1, -1})));
}

TEST(OnnxFunction, RecursionAndExplosionAreRefusedBeforeExpanding) {
  const auto calling_twice = [](const std::string& name, const std::string& callee) {
    return OnnxGraph()
        .parameters({"a"})
        .node(callee, {"a"}, {"b"})
        .node(callee, {"b"}, {"c"})
        .output("c")
        .function(name);
  };
  const Message model = with_x().node("local.F0", {"x"}, {"y"}).output("y").model();
  EXPECT_ERROR(OnnxGraph::read(Message(model).add(25, calling_twice("F0", "local.F0"))), "'F0' calls itself");
  Message bomb = model;
  for (int i = 0; i < 50; ++i) bomb.add(25, calling_twice(str('F', i), str("local.F", i + 1)));
  EXPECT_ERROR(OnnxGraph::read(bomb), "more than 2000000 nodes");
}

TEST(OnnxFile, LimitsHold) {
  OnnxGraph nested = OnnxGraph().output("x");
  for (int depth = 0; depth < 100; ++depth)
    nested = OnnxGraph().node("If", {"x"}, {"y"}, {{"then_branch", nested}});
  EXPECT_ERROR(nested.read(), "more than 64 deep", "--max-nesting");
  const OnnxGraph two = with_x().node("Neg", {"x"}, {"a"}).node("Neg", {"a"}, {"y"}).output("y");
  EXPECT_ERROR(two.read(21, {.limits = {.nodes = 1}}), "more than 1 nodes", "--max-nodes");
}

TEST(OnnxFile, ACustomNodeRunsAsThePluginOpOfItsName) {
  for (const char* name : {"acme.Turn", "Spin"}) {
    OpDef op = get_op("transpose");
    op.name = name;
    op.family = "plugin";
    if (find_op(name) == nullptr) register_op(std::move(op));
  }
  const Tensor x = iota({1, 2, 3});
  const auto read = [&](std::string_view op) {
    return OnnxGraph().input("x", x).node(op, {"x"}, {"y"}, {{"perm", Ints{1, 0, 2}}}).output("y").read();
  };
  EXPECT_TRUE(identical(run_graph(read("acme.Turn"), {x})[0], iota({2, 1, 3})));
  EXPECT_TRUE(identical(run_graph(read("acme.Spin"), {x})[0], iota({2, 1, 3})));
  EXPECT_ERROR(read("acme.transpose"), "no plug-in op");
}

}  // namespace
}  // namespace weft::testing
