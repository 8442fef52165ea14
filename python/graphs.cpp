#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "graph/load.h"
#include "graph/passes/weights/compress_weights.h"
#include "graph/rebuild.h"
#include "graph/streaming/streaming.h"
#include "os/paths.h"
#include "python/declarations.h"
#include "python/runner.h"

namespace weft::python {
namespace {

using Texts = std::vector<std::string>;

void add_input(weft_graph& graph, const char* name, const std::string& dtype, const Ints& sizes,
               const Texts& dim_names) {
  require(dim_names.size() == sizes.size(), "expected a name for each size");
  check(weft_graph_add_input(&graph, name, static_cast<weft_dtype>(parse_dtype(dtype)),
                             static_cast<int32_t>(sizes.size()), sizes.data(),
                             pointers_to(dim_names).data()));
}

void add_constant(weft_graph& graph, const char* name, nb::handle array, const std::string& dtype) {
  const BorrowedTensor borrowed = borrow(array, ValueType(parse_dtype(dtype)));
  const weft_tensor tensor = capi::from_tensor(borrowed.view.tensor, borrowed.view.memory);
  check(weft_graph_add_constant(&graph, name, &tensor));
}

void add_node(weft_graph& graph, const char* op, const Texts& inputs, const Texts& outputs,
              const char* attrs) {
  check(weft_graph_add_node(&graph, op, pointers_to(inputs).data(), inputs.size(),
                            pointers_to(outputs).data(), outputs.size(), attrs));
}

// `source` is a Graph, a file's contents, or else its path.
Graph read_source(nb::handle source, const ReadOptions& options) {
  if (nb::isinstance<weft_graph>(source)) {
    Graph graph = nb::cast<weft_graph&>(source).graph;
    if (!options.fetch.empty()) select_outputs(graph, options.fetch);
    return graph;
  }
  if (nb::bytes contents; nb::try_cast(source, contents)) {
    const Bytes file(contents.data(), static_cast<int64_t>(contents.size()));
    const nb::gil_scoped_release released;
    return load_graph(file, "", options);
  }
  const std::string path = path_of(source);
  const nb::gil_scoped_release released;
  return load_graph(path, options);
}

void convert(nb::handle source, nb::handle target, bool pack, const std::string& weights, const Texts& fetch,
             const std::vector<std::pair<std::string, int64_t>>& streamed, int64_t chunk) {
  const std::string to = path_of(target);
  require(extension_of(to) == ".weft" || extension_of(to) == ".json", "the target is ", quote(to),
          "; expected a name that ends in .weft or .json");
  require(weights.empty() || weights == "float16" || weights == "int8" || weights == "int4", "weights is ",
          quote(weights), "; expected 'float16', 'int8' or 'int4'");
  std::vector<std::string> warnings;
  Graph graph = read_source(source, {.fetch = fetch, .warnings = &warnings});
  {
    const nb::gil_scoped_release released;
    require(!graph.outputs.empty(), "the graph has no outputs; expected a call of add_output");
    if (ThreadPool pool(0); !weights.empty()) compress_weights(graph, parse_dtype(weights), pool);
    StreamOptions stream{.chunk = chunk};
    for (const auto& [name, axis] : streamed) stream.inputs.push_back({name, axis});
    if (!streamed.empty() || chunk != 0) graph = make_streaming(graph, stream);
    const std::shared_ptr<const Model> packed = pack ? Model::create(graph) : nullptr;
    save_graph(graph, to, packed ? &packed->graph() : nullptr);
  }
  warn(warnings, nb::none());
}

}  // namespace

void declare_graphs(nb::module_& module) {
  module.def("convert", convert);
  nb::class_<weft_graph>(module, "Graph")
      .def(nb::init<>())
      .def("_add_input", add_input)
      .def("_add_constant", add_constant)
      .def("_add_node", add_node)
      .def("_add_output",
           [](weft_graph& graph, const char* name) { check(weft_graph_add_output(&graph, name)); });
}

}  // namespace weft::python
