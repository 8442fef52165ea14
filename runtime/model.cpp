#include "runtime/model.h"

#include "graph/io/bytes.h"
#include "graph/passes/pipeline.h"
#include "runtime/device/open_gpu.h"
#include "runtime/execute/gpu_workspace.h"
#include "runtime/plan/program.h"

namespace weft {
namespace {

std::shared_ptr<Gpu> choose_gpu(const Graph& graph, const ModelOptions& options) {
  const bool automatic = options.device == "auto";
  const std::string by_nodes = gpu_wanted_by(graph);
  if (options.device == "cpu" && by_nodes.empty()) return nullptr;
  const bool any_will_do = automatic || options.device == "cpu" || options.device == "cuda";
  const std::string name = !any_will_do ? options.device : by_nodes.empty() ? "cuda" : by_nodes;
  const int ordinal = parse_gpu_name(name);
  if (!by_nodes.empty() && by_nodes != "cuda" && parse_gpu_name(by_nodes) != ordinal) {
    fail(ErrorCode::kUnsupported, "the device is ", quote(name), ", but a node asks for ", quote(by_nodes),
         "; a model runs on one GPU");
  }
  if (options.gpu) return options.gpu;
  try {
    return open_gpu(ordinal, {.tf32 = options.tf32});
  } catch (Error& error) {
    if (!automatic)
      error.add_context(str(options.device == "cpu" ? "a node asks for " : "the device is ", quote(name),
                            ", which cannot be used"));
    throw;
  }
}

void copy_mapped_constants(Graph& graph) {
  for (Value& value : graph.values) value.constant = unmapped(value.constant);
  for (GraphInput& input : graph.inputs) input.default_value = unmapped(input.default_value);
}

Graph prepare(Graph graph, const ModelOptions& options, Workers& workers, const Gpu* gpu,
              Placement& placement) {
  if (graph.prepared) {
    require(gpu == nullptr,
            "the graph is packed for the CPU, so it cannot run on a GPU; expected it unpacked");
    return graph;
  }
  FoldingBudget budget(options.limits);
  const PassOptions pass_options{&workers, options.limits, budget, options.fuse_pointwise, options.pass_log};
  if (options.optimize) simplify(graph, pass_options);
  if (gpu != nullptr || options.device == "auto") {
    const auto refusal = [&](const Graph& part, const Node& node) { return gpu->refusal(part, node); };
    placement = Placement(graph, {gpu != nullptr ? gpu->name() : "", options.device != "cpu",
                                  options.device == "auto", refusal});
  }
  specialize(graph, pass_options, options.optimize);
  if (!graph.stays_mapped) for_each_graph(graph, &copy_mapped_constants);
  graph.prepared = true;
  return graph;
}

// Loads what the nodes on the GPU need, and says whether there are any.
bool load_libraries(const Graph& graph, Gpu& gpu) {
  bool used = false;
  for (const Node& node : graph.nodes) {
    if (!node.on_cpu() && node.op->view == nullptr) {
      with_context([&] { return describe(node); }, [&] { gpu.load_libraries(*node.op); });
      used = true;
    }
    for (const auto& subgraph : node.subgraphs) used = load_libraries(*subgraph, gpu) || used;
  }
  return used;
}

// Under "auto", what `make` gives with a GPU, or else with the reason why it could not. A node's wish then
// counts for nothing.
template <class Make>
auto on_gpu_if_possible(Graph graph, const ModelOptions& options, const Make& make) {
  if (options.device != "auto") return make(std::move(graph), "");
  std::string reason;
  try {
    return make(graph, "");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kDevice && error.code() != ErrorCode::kOutOfMemory) throw;
    reason = error.what();
  }
  return make(std::move(graph), reason);
}

std::shared_ptr<const Program> make_program(std::shared_ptr<const Graph> graph, int threads, Gpu* gpu) {
  const auto allocator = gpu != nullptr ? std::make_shared<Allocator>(gpu->device_memory()) : nullptr;
  const auto stream = gpu != nullptr ? gpu->make_stream(allocator) : nullptr;
  return make_program(std::move(graph), threads, [&](const Tensor& weight) {
    Tensor copy = upload(weight, *allocator, *stream);
    weight.release_pages();
    return copy;
  });
}

template <class Named>
std::unordered_map<std::string_view, size_t> indices_by_name(std::span<const Named> items) {
  std::unordered_map<std::string_view, size_t> indices(items.size());
  for (size_t i = 0; i < items.size(); ++i) indices.try_emplace(items[i].name, i);
  return indices;
}

template <class Named>
[[noreturn]] void fail_for_name(std::span<const Named> items, std::string_view name, std::string_view what) {
  std::vector<std::string_view> names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  fail("the model has no ", what, ' ', quote(name), suggestion(name, names), "; it has ", quote_all(names));
}

}  // namespace

Graph prepare_graph(Graph graph, const ModelOptions& options) {
  ThreadPool pool(options.threads);
  return on_gpu_if_possible(std::move(graph), options, [&](Graph given, const std::string& reason_for_cpu) {
    const std::shared_ptr<Gpu> gpu = reason_for_cpu.empty() ? choose_gpu(given, options) : nullptr;
    Placement placement;
    return prepare(std::move(given), options, pool, gpu.get(), placement);
  });
}

std::shared_ptr<const Model> Model::create(Graph graph, const ModelOptions& options) {
  return on_gpu_if_possible(std::move(graph), options, [&](Graph given, const std::string& reason_for_cpu) {
    return std::make_shared<const Model>(std::move(given), options, reason_for_cpu);
  });
}

Model::Model(Graph graph, const ModelOptions& options, std::string reason_for_cpu)
    : pool_(options.threads),
      flushes_subnormals_(options.flush_subnormals),
      uses_cuda_graphs_(options.cuda_graphs),
      reason_for_cpu_(std::move(reason_for_cpu)),
      gpu_(reason_for_cpu_.empty() ? choose_gpu(graph, options) : nullptr),
      graph_(
          std::make_shared<const Graph>(prepare(std::move(graph), options, pool_, gpu_.get(), placement_))),
      program_(make_program(graph_, pool_.threads(), gpu_.get())),
      input_indices_(indices_by_name(graph_->caller_inputs())),
      output_indices_(indices_by_name(graph_->caller_outputs())) {
  if (gpu_ && !load_libraries(*graph_, *gpu_) && options.device == "auto")
    reason_for_cpu_ = str(gpu_->name(), " would not save the time that copying to it takes");
  std::unordered_map<std::string_view, InputAxis> first_by_name;
  std::unordered_map<std::string_view, InputAxis> first_binding;
  for (size_t input = 0; input < graph_->inputs.size(); ++input) {
    const std::vector<std::string>& names = graph_->inputs[input].dim_names;
    for (int axis = 0; axis < static_cast<int>(names.size()); ++axis) {
      if (names[axis].empty() || input_type(input).dims[axis].known()) continue;
      dim_names_.emplace(Dim::named(names[axis]).hash(), names[axis]);
      const auto tie_to = [&](auto& firsts) {
        const auto [first, added] = firsts.try_emplace(names[axis], InputAxis{input, axis});
        if (!added) tied_axes_.emplace_back(first->second, InputAxis{input, axis});
        return !added;
      };
      if (graph_->inputs[input].advised_shape || !tie_to(first_binding)) tie_to(first_by_name);
    }
  }
}

Model::~Model() = default;

std::optional<size_t> Model::find_input(std::string_view name) const {
  const auto found = input_indices_.find(name);
  return found != input_indices_.end() ? std::optional(found->second) : std::nullopt;
}

size_t Model::input_index(std::string_view name) const {
  const std::optional<size_t> index = find_input(name);
  if (!index) fail_for_name(graph_->caller_inputs(), name, "input");
  return *index;
}

size_t Model::output_index(std::string_view name) const {
  const auto found = output_indices_.find(name);
  if (found == output_indices_.end()) fail_for_name(graph_->caller_outputs(), name, "output");
  return found->second;
}

std::string_view Model::dim_name(Dim dim) const {
  const auto found = dim_names_.find(as_declared(dim).hash());
  return found != dim_names_.end() ? found->second : std::string_view();
}

std::string Model::describe(const ValueType& type) const {
  if (!type.plain() || !type.ranked) return str(type);
  std::string sizes;
  for (const Dim dim : type.dims) {
    const std::string formula = formula_of(as_declared(dim));
    sizes += str(sizes.empty() ? "" : ", ", formula.empty() ? str(dim) : printable(formula));
  }
  return str(type.dtype, '[', sizes, ']');
}

}  // namespace weft
