#include "runtime/model.h"

#include <unordered_map>

#include "graph/passes/pipeline.h"
#include "runtime/device/cpu_device.h"
#include "runtime/plan/program.h"

namespace weft {
namespace {

Graph prepare(Graph graph, const ModelOptions& options, Workers& workers) {
  require(options.device == "cpu" || options.device == "auto", ErrorCode::kDevice, "the device ",
          quote(options.device), " is not available; expected 'cpu'");
  if (graph.prepared) return graph;
  const PassOptions pass_options{&workers, options.limits};
  if (options.optimize) simplify(graph, pass_options);
  specialize_for_cpu(graph, pass_options, options.optimize);
  graph.prepared = true;
  return graph;
}

template <class Named>
size_t index_of(const std::vector<Named>& items, std::string_view name, std::string_view what) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i].name == name) return i;
  }
  std::vector<std::string_view> names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  fail("the model has no ", what, ' ', quote(name), suggestion(name, names), "; it has ", quote_all(names));
}

}  // namespace

Graph prepare_graph(Graph graph, const ModelOptions& options) {
  ThreadPool pool(options.threads);
  return prepare(std::move(graph), options, pool);
}

std::shared_ptr<const Model> Model::create(Graph graph, const ModelOptions& options) {
  return std::make_shared<const Model>(std::move(graph), options);
}

Model::Model(Graph graph, const ModelOptions& options)
    : cpu_(std::make_unique<CpuDevice>(options.threads)),
      graph_(std::make_shared<const Graph>(prepare(std::move(graph), options, cpu_->workers()))),
      program_(make_program(graph_)) {
  std::unordered_map<std::string_view, InputAxis> first_by_name;
  for (size_t input = 0; input < graph_->inputs.size(); ++input) {
    const std::vector<std::string>& names = graph_->inputs[input].dim_names;
    for (int axis = 0; axis < static_cast<int>(names.size()); ++axis) {
      if (names[axis].empty() || input_type(input).dims[axis].known()) continue;
      const auto [first, added] = first_by_name.try_emplace(names[axis], InputAxis{input, axis});
      if (!added) tied_axes_.emplace_back(first->second, InputAxis{input, axis});
    }
  }
}

Model::~Model() = default;

size_t Model::input_index(std::string_view name) const { return index_of(graph_->inputs, name, "input"); }

size_t Model::output_index(std::string_view name) const { return index_of(graph_->outputs, name, "output"); }

std::string_view Model::dim_name(Dim dim) const {
  if (!dim.symbolic()) return {};
  for (const GraphInput& input : graph_->inputs) {
    for (const std::string& name : input.dim_names) {
      if (!name.empty() && Dim::named(name) == dim) return name;
    }
  }
  return {};
}

std::string Model::describe(const ValueType& type) const {
  if (!type.plain() || !type.ranked) return str(type);
  std::string sizes;
  for (const Dim dim : type.dims) {
    const std::string_view name = dim_name(dim);
    sizes += str(sizes.empty() ? "" : ", ", name.empty() ? str(dim) : printable(name));
  }
  return str(type.dtype, '[', sizes, ']');
}

}  // namespace weft
