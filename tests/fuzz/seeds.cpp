#include "tests/fuzz/seeds.h"

#include <algorithm>
#include <map>

#include "graph/io/npy.h"
#include "graph/load.h"
#include "graph/passes/weights/compress_weights.h"
#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"
#include "runtime/model.h"
#include "tests/fuzz/onnx_seeds.h"
#include "tests/fuzz/sample_graph.h"
#include "tests/fuzz/stateful_models.h"
#include "tests/fuzz/targets.h"
#include "tests/graph/import/samediff/writer.h"
#include "tests/graph/random/random_graph.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/scratch_folder.h"
#include "tools/arrays/npz.h"

namespace weft::testing {
namespace {

using Files = std::vector<std::string>;

constexpr size_t kLargestSeed = 32768;  // As in tools/fuzz.
constexpr int64_t kLargestOperand = 4096;
constexpr int kSamplesOfAnOp = 3;
constexpr uint64_t kRandomGraphs = 60;

std::string contents_of(const std::string& path) { return std::string(read_file(path).text()); }

// Indices have to be right for a kernel to run, so from the first integer operand on all are constants.
size_t leading_floats(const Sample& sample) {
  const auto integer = [](const Tensor& operand) { return kIndexTypes.contains(operand.dtype()); };
  return std::find_if(sample.inputs.begin(), sample.inputs.end(), integer) - sample.inputs.begin();
}

struct Graphs {
  std::vector<Graph> plain;
  std::vector<Graph> with_weights;
};

Graphs make_graphs() {
  Graphs graphs;
  std::map<std::string, int> taken;
  for (const Sample& sample : all_samples().calls()) {
    const auto large = [](const Tensor& operand) { return operand.size() > kLargestOperand; };
    if (get_op(sample.op).internal || std::any_of(sample.inputs.begin(), sample.inputs.end(), large))
      continue;
    if (++taken[sample.op] > kSamplesOfAnOp) continue;
    graphs.plain.push_back(graph_of(sample, leading_floats(sample)).graph);
    if (sample.inputs.size() > 1) graphs.with_weights.push_back(graph_of(sample, 1).graph);
  }
  for (uint64_t seed = 0; seed < kRandomGraphs; ++seed)
    graphs.with_weights.push_back(random_graph(seed).graph);
  graphs.with_weights.push_back(load_graph("tests/graph/format/data/features.json"));
  return graphs;
}

Files samediff_files() {
  FlatFile network;
  network.placeholder("x", DType::kFloat32, Ints{-1, 3, 5, 6});
  network.constant("w", iota({2, 3, 3, 4}), 'f');
  network.add("c", {"x", "w"}, FlatNode{"conv2d", {2, 3, 2, 1, 0, 0, 1, 2, 1, 0, 0}});
  network.add("y", "reduce_mean", {"c"});

  FlatFile loop;
  for (const auto& [name, value] : {std::pair{"zero", 0.0}, {"one", 1.0}, {"limit", 3.0}}) {
    loop.constant(name, f32({}, {value}));
  }
  loop.add("enter", "enter", {"zero"}).frame = "while";
  loop.add("i", "merge", {"enter", "next"});
  loop.add("less", "less", {"i", "limit"}, DType::kBool);
  loop.add("cond", "loop_cond", {"less"}, DType::kBool);
  loop.add("switch", "switch", {"i", "cond"});
  loop.add("more", "add", {"switch:1", "one"});
  loop.add("next", "next_iteration", {"more"});
  loop.add("y", "exit", {"switch"});

  FlatFile choice;
  choice.placeholder("p", DType::kBool);
  choice.placeholder("x", DType::kFloat32);
  choice.add("s", "switch", {"x", "p"});
  choice.add("square", "multiply", {"s:1", "s:1"});
  choice.add("y", "merge", {"s", "square"});
  return {network.bytes(), loop.bytes(), choice.bytes()};
}

Files array_files(const ScratchFolder& folder) {
  Files files = {contents_of("tests/tools/arrays/data/compressed.npz"),
                 contents_of("tests/tools/arrays/data/zip64.npz")};
  for (int number = 1; number < kDTypeCount; ++number) {
    const Tensor tensor = Tensor::zeros(static_cast<DType>(number), {2, 3});
    const NpyParts parts = encode_npy(tensor);
    files.push_back(str(parts.header, parts.elements.text()));
  }
  write_npz(folder / "seed.npz", {{"a", iota({3})}, {"b/c", i64({}, {7})}});
  files.push_back(folder.read("seed.npz"));
  files.push_back(tensor_proto("t", iota({2, 3})).bytes());
  files.push_back(tensor_header("t", DType::kInt64, {2}).add(7, 1).add(7, -1).bytes());
  return files;
}

std::string state_after_two_runs(const Graph& graph) {
  Context context(Model::create(graph, {.threads = 1}));
  Random random(1);
  context.set_input(0, inputs_for(graph, random)[0]);
  context.run();
  context.run();
  return context.save_state();
}

std::map<std::string_view, Files> make_seeds() {
  const ScratchFolder folder;
  const Graphs graphs = make_graphs();
  std::map<std::string_view, Files> seeds = {
      {"onnx", onnx_files()},          {"samediff", samediff_files()},
      {"arrays", array_files(folder)}, {"domains", files_of_other_domains()},
      {"stream", streamable_files()},  {"compress", compressible_files()}};
  const auto add = [&](std::string_view format, const Graph& graph, const Graph* packed) {
    const std::string name = str("seed.", format);
    save_graph(graph, folder / name, packed);
    const std::string file = folder.read(name);
    // A fuzzer's input has no folder for other files.
    if (file.size() <= kLargestSeed && file.find(".npy") == std::string::npos) seeds[format].push_back(file);
  };
  for (const Graph& graph : graphs.plain) add("json", graph, nullptr);
  for (const Graph& graph : graphs.with_weights) {
    const Graph packed = prepare_graph(graph, {.threads = 1});
    add("json", graph, nullptr);
    add("weft", graph, &packed);
  }
  Workers one_thread;
  for (const std::string& file : compressible_files()) {
    for (const DType dtype : {DType::kFloat16, DType::kInt8, DType::kInt4}) {
      Graph graph = load_graph(Bytes::copy_of(file), "", {});
      compress_weights(graph, dtype, one_thread);
      const Graph packed = prepare_graph(graph, {.threads = 1});
      save_graph(graph, folder / "seed.weft", &packed);
      for (const std::string_view target : {"compress", "weft"})
        seeds[target].push_back(folder.read("seed.weft"));
    }
  }
  for (const std::string& file : streamable_files()) {
    const Graph whole = load_graph(Bytes::copy_of(file), "", {});
    save_graph(whole, folder / "seed.json");
    seeds["stream"].push_back(folder.read("seed.json"));
    add("json", streamed(whole, 0), nullptr);
  }
  for (const StatefulModel& model : stateful_models()) {
    const CacheOfOne cache(model);
    cache.load();
    seeds["cache"].push_back(cache.entry());
    seeds["state"].push_back(state_after_two_runs(model.graph()));
    seeds["json"].emplace_back(model.json);
  }
  seeds["weft"].push_back(contents_of("tests/graph/format/data/version-1.weft"));
  seeds["json"].push_back(contents_of("tests/graph/format/data/features.json"));
  for (const std::string_view format : {"weft", "json", "onnx", "samediff", "domains"}) {
    seeds["run"].insert(seeds["run"].end(), seeds[format].begin(), seeds[format].end());
  }
  return seeds;
}

}  // namespace

const std::vector<std::string>& seeds_for(std::string_view target) {
  static const std::map<std::string_view, Files> seeds = make_seeds();
  return seeds.at(target);
}

}  // namespace weft::testing
