#include <unordered_set>

#include "graph/builder.h"
#include "graph/format/json_graph.h"
#include "graph/load.h"
#include "ops/core/copy.h"
#include "ops/core/registry.h"
#include "ops/core/strings.h"
#include "runtime/capi/boundary.h"
#include "runtime/capi/handles.h"

namespace weft::capi {
namespace {

ValueId find_value(const weft_graph& graph, const char* name) {
  if (const auto found = graph.values.find(name); found != graph.values.end()) return found->second;
  std::vector<std::string_view> names;
  for (const Value& value : graph.graph.values) names.push_back(value.name);
  fail("the graph has no value named ", quote(name), suggestion(name, names),
       "; a value must be added before it is read");
}

std::string new_name(const weft_graph& graph, const char* name) {
  require(*non_null(name, "name") != '\0', "a value's name is empty");
  if (graph.values.contains(name)) fail("the graph already has a value named ", quote(name));
  return name;
}

// Undoes the values of a node that failed half-way.
template <class Work>
weft_status edit(weft_graph* handle, const Work& work) {
  const size_t value_count = handle != nullptr ? handle->graph.values.size() : 0;
  const weft_status status = guarded([&] {
    GraphBuilder builder(non_null(handle, "graph")->graph);
    work(builder);
  });
  if (status != WEFT_OK && handle != nullptr) handle->graph.values.resize(value_count);
  return status;
}

}  // namespace
}  // namespace weft::capi

using namespace weft;
using namespace weft::capi;

weft_status weft_graph_create(weft_graph** graph) {
  return guarded([&] {
    *non_null(graph, "graph") = nullptr;
    *graph = new weft_graph;
  });
}

void weft_graph_free(weft_graph* graph) { delete graph; }

weft_status weft_graph_add_input(weft_graph* graph, const char* name, weft_dtype dtype, int32_t rank,
                                 const int64_t* shape, const char* const* dim_names) {
  return edit(graph, [&](GraphBuilder& builder) {
    GraphInput input{.name = new_name(*graph, name)};
    Dims dims;
    for (const int64_t size : capi::to_shape(rank, shape)) {
      if (size < -1)
        fail("input ", quote(name), " has the size ", size, "; expected 0 or more, or -1 for any");
      const char* dim_name = dim_names != nullptr ? dim_names[dims.size()] : nullptr;
      input.dim_names.emplace_back(dim_name != nullptr && size < 0 ? dim_name : "");
      dims.push_back(size < 0 ? Dim::unknown() : size);
    }
    const ValueId value = builder.input(std::move(input), {to_dtype(dtype), dims});
    graph->values[name] = value;
  });
}

weft_status weft_graph_add_constant(weft_graph* graph, const char* name, const weft_tensor* tensor) {
  return edit(graph, [&](GraphBuilder& builder) {
    require(non_null(tensor, "tensor")->device_type == WEFT_DEVICE_CPU, "a constant must be in host memory");
    const Tensor given = to_located(*tensor).tensor;
    const Tensor copy =
        given.dtype() == DType::kString ? from_strings(given.shape(), to_strings(given)) : clone(given);
    const ValueId value = builder.constant(copy, new_name(*graph, name));
    graph->values[name] = value;
  });
}

weft_status weft_graph_add_node(weft_graph* graph, const char* op, const char* const* inputs,
                                size_t input_count, const char* const* outputs, size_t output_count,
                                const char* attrs) {
  return edit(graph, [&](GraphBuilder& builder) {
    Node node;
    node.op = &get_public_op(non_null(op, "op"));
    if (attrs != nullptr) node.attrs = parse_json_attributes(attrs, node.op);
    for (size_t i = 0; i < input_count; ++i) {
      const char* name = non_null(inputs, "inputs")[i];
      node.inputs.push_back(name == nullptr || *name == '\0' ? kNoValue : find_value(*graph, name));
    }
    std::unordered_set<std::string> names;
    for (size_t i = 0; i < output_count; ++i) {
      if (!names.insert(new_name(*graph, non_null(outputs, "outputs")[i])).second)
        fail("the output ", quote(outputs[i]), " is named twice");
    }
    if (output_count > 0) node.name = outputs[0];
    const Node& added = builder.add_node(std::move(node), static_cast<int>(output_count));
    for (size_t i = 0; i < output_count; ++i)
      builder.set_name(graph->values[outputs[i]] = added.outputs[i], outputs[i]);
  });
}

weft_status weft_graph_add_output(weft_graph* graph, const char* name) {
  return edit(graph, [&](GraphBuilder& builder) {
    const ValueId value = find_value(*graph, non_null(name, "name"));
    if (graph->outputs.contains(value)) fail(quote(name), " is already an output");
    builder.output(name, value);
    graph->outputs.insert(value);
  });
}

weft_status weft_graph_save(const weft_graph* graph, const char* path) {
  return guarded([&] {
    require(!non_null(graph, "graph")->graph.outputs.empty(),
            "the graph has no outputs; expected a call of weft_graph_add_output");
    save_graph(graph->graph, non_null(path, "path"));
  });
}
