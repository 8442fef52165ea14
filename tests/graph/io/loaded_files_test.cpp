// What a model needs of its file, and of its thread's stack.
#include <fstream>

#include "graph/io/npy.h"
#include "graph/load.h"
#include "runtime/context.h"
#include "tests/support/graphs.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/stacks.h"

namespace weft::testing {
namespace {

bool is_mapped(const std::string& name) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(name) != std::string::npos) return true;
  }
  return false;
}

TEST(LoadedFiles, OnlyAWeftFileStaysMapped) {
  const ScratchFolder folder;
  const Tensor table = Random(1).tensor(DType::kUInt8, {5000});  // Bytes are aligned wherever they lie.
  folder.write("inner.onnx", OnnxGraph().initializer("y", table).output("y").model().bytes());
  folder.write("default.onnx",
               OnnxGraph().input("y", table).initializer("y", table).output("y").model().bytes());
  const OnnxGraph branch = OnnxGraph().initializer("t", table).output("t");
  OnnxGraph choice = OnnxGraph().input("go", bools({}, {1}));
  choice.node("If", {"go"}, {"y"}, {{"then_branch", branch}, {"else_branch", branch}}).output("y");
  folder.write("branch.onnx", choice.model().bytes());
  folder.write("table.bin", std::string_view(table.data<char>(), table.size()));
  const Message outside = tensor_header("y", table.dtype(), table.shape())
                              .add(13, Message().add(1, "location").add(2, "table.bin"))
                              .add(14, 1);
  folder.write("outer.onnx", OnnxGraph().field(5, outside).output("y").model().bytes());
  write_npy(folder / "table.npy", table);
  folder.write("model.json",
               R"({"constants": [{"name": "y", "file": "table.npy"}], "nodes": [], "outputs": ["y"]})");

  save_graph(load_graph(folder / "inner.onnx", {}), folder / "model.weft");

  std::vector<std::shared_ptr<const Model>> models;
  for (const char* name : {"inner.onnx", "outer.onnx", "default.onnx", "branch.onnx", "model.json"})
    models.push_back(Model::create(load_graph(folder / name, {}), {.optimize = false}));
  EXPECT_FALSE(is_mapped(folder.path()));
  for (const char* name : {"inner.onnx", "table.bin", "table.npy"}) std::ofstream(folder / name) << "gone";
  for (const auto& model : models) {
    Context context(model);
    if (model->find_input("go")) context.set_input("go", bools({}, {1}));
    context.run();
    EXPECT_TRUE(identical(context.output("y"), table));
  }

  const auto mapped = Model::create(load_graph(folder / "model.weft", {}));
  EXPECT_TRUE(is_mapped(folder / "model.weft"));
}

/// Ifs within Ifs, around a sum of operands in different orders, whose kernel needs the most stack.
OnnxGraph nested_ifs(int depth) {
  OnnxGraph branch;
  branch.node("Transpose", {"x"}, {"t"}).node("Add", {"x", "t"}, {"y0"}).output("y0");
  for (int level = 1; level <= depth; ++level) {
    const std::string name = str('y', level);
    const OnnxGraph other = OnnxGraph().node("Neg", {"x"}, {"other"}).output("other");
    branch = OnnxGraph()
                 .node("If", {"go"}, {name}, {{"then_branch", branch}, {"else_branch", other}})
                 .output(name);
  }
  return branch.input("x", iota({64, 64})).input("go", bools({}, {1}));
}

TEST(LoadedFiles, LoadAndRunOnTheStatedStack) {
  constexpr int64_t kBytesPerLevel = 8 << 10;
  const ScratchFolder folder;
  for (const int depth : {0, 2, 14, 60}) {
    folder.write("model.onnx", nested_ifs(depth).model().bytes());
    on_stack_of(kSmallStackBytes + std::max(depth - 4, 0) * kBytesPerLevel, [&] {
      const Graph graph = load_graph(folder / "model.onnx", {});
      for (const char* name : {"model.weft", "model.json"}) save_graph(graph, folder / name);
      for (const char* name : {"model.onnx", "model.weft", "model.json"}) {
        const Graph loaded = load_graph(folder / name, {.limits = {.nesting = 1000}});
        EXPECT_EQ(run_graph(loaded, {iota({64, 64}), bools({}, {1})})[0].data<float>()[1], 65) << name;
      }
    });
  }
}

}  // namespace
}  // namespace weft::testing
