#include "graph/load.h"
#include "graph/rebuild.h"
#include "graph/streaming/streaming.h"
#include "ops/core/allocator.h"
#include "runtime/capi/boundary.h"
#include "runtime/capi/handles.h"

namespace weft::capi {
namespace {

constexpr size_t kFirstOptionsSize = offsetof(weft_load_options, max_folded_bytes) + sizeof(int64_t);
constexpr uint32_t kKnownFlags = WEFT_LOAD_NO_PASSES | WEFT_LOAD_COPY_WEIGHTS | WEFT_LOAD_ALLOW_TF32 |
                                 WEFT_LOAD_FLUSH_SUBNORMALS | WEFT_LOAD_NO_CUDA_GRAPHS;

int64_t or_default(int64_t given, int64_t fallback, std::string_view field) {
  require(given >= 0, "weft_load_options.", field, " is ", given,
          "; expected a positive number, or 0 for the default");
  return given > 0 ? given : fallback;
}

ModelOptions model_options(const weft_load_options& given) {
  require((given.flags & ~kKnownFlags) == 0, "weft_load_options.flags is ", given.flags,
          "; expected a sum of WEFT_LOAD_* flags");
  ModelOptions options;
  options.threads = given.threads;
  if (given.device != nullptr) options.device = given.device;
  options.optimize = (given.flags & WEFT_LOAD_NO_PASSES) == 0;
  options.tf32 = (given.flags & WEFT_LOAD_ALLOW_TF32) != 0;
  options.cuda_graphs = (given.flags & WEFT_LOAD_NO_CUDA_GRAPHS) == 0;
  options.flush_subnormals = (given.flags & WEFT_LOAD_FLUSH_SUBNORMALS) != 0;
  Limits& limits = options.limits;
  limits.nodes = or_default(given.max_nodes, limits.nodes, "max_nodes");
  limits.nesting = or_default(given.max_nesting, limits.nesting, "max_nesting");
  require(limits.nesting <= Limits::kDeepestNesting, "weft_load_options.max_nesting is ", limits.nesting,
          "; expected at most ", Limits::kDeepestNesting);
  limits.folded_bytes = or_default(given.max_folded_bytes, limits.folded_bytes, "max_folded_bytes");
  return options;
}

ReadOptions read_options(const weft_load_options& given, const ModelOptions& model) {
  ReadOptions options;
  for (size_t i = 0; i < given.fetch_count; ++i)
    options.fetch.emplace_back(non_null(non_null(given.fetch, "fetch")[i], "fetch[i]"));
  options.limits = model.limits;
  options.copy_weights = (given.flags & WEFT_LOAD_COPY_WEIGHTS) != 0;
  options.use_packed = model.optimize && model.device == "cpu" && given.stream_count == 0;
  return options;
}

Graph streaming_if_asked(Graph graph, const weft_load_options& given) {
  if (given.stream_count == 0 && given.chunk == 0) return graph;
  StreamOptions options{.chunk = given.chunk};
  for (size_t i = 0; i < given.stream_count; ++i) {
    const weft_stream_input& input = non_null(given.stream, "stream")[i];
    options.inputs.push_back({non_null(input.name, "stream[i].name"), input.axis});
  }
  return make_streaming(graph, options);
}

ValueDescription describe_value(const Model& model, const std::string& name, const ValueType& type,
                                bool has_default) {
  ValueDescription description;
  for (const Dim dim : type.dims) {
    const std::string_view dim_name = model.dim_name(dim);
    description.shape.push_back(dim.known() ? dim.value() : -1);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a whole string of the model's
    description.dim_names.push_back(dim_name.empty() ? "" : dim_name.data());
  }
  description.info = {name.c_str(),
                      static_cast<weft_dtype>(type.dtype),
                      type.ranked ? type.dims.size() : -1,
                      description.shape.data(),
                      description.dim_names.data(),
                      type.optional || has_default,
                      type.kind == ValueKind::kSequence};
  return description;
}

void describe_values(weft_model& handle) {
  const Model& model = *handle.model;
  const Graph& graph = model.graph();
  for (const GraphInput& input : graph.caller_inputs()) {
    handle.inputs.push_back(
        describe_value(model, input.name, graph.values[input.value].type, input.default_value.defined()));
  }
  for (const GraphOutput& output : graph.caller_outputs()) {
    handle.outputs.push_back(describe_value(model, output.name, graph.values[output.value].type, false));
  }
}

weft_status make_model(const weft_load_options* given, weft_model** result,
                       FunctionRef<Graph(const ReadOptions&)> read) {
  return guarded([&] {
    *non_null(result, "model") = nullptr;
    const auto options =
        given != nullptr ? read_tagged(*given, kFirstOptionsSize, "weft_load_options") : weft_load_options{};
    auto handle = std::make_unique<weft_model>();
    handle->log = {options.log, options.log_user_data};
    handle->memory_cap = or_default(options.memory_cap, 0, "memory_cap");
    const auto allocator = std::make_shared<Allocator>();
    if (handle->memory_cap > 0) allocator->set_cap(handle->memory_cap);
    const Allocator::Scope scope(*allocator);

    const ModelOptions for_model = model_options(options);
    ReadOptions for_reading = read_options(options, for_model);
    std::vector<std::string> warnings;
    for_reading.warnings = &warnings;
    handle->model = Model::create(streaming_if_asked(read(for_reading), options), for_model);
    if (!handle->model->auto_warning().empty()) warnings.push_back(handle->model->auto_warning());
    handle->log.write(warnings);
    describe_values(*handle);
    *result = handle.release();
  });
}

}  // namespace
}  // namespace weft::capi

using weft::ReadOptions;
using weft::capi::make_model;
using weft::capi::non_null;

weft_status weft_model_load(const char* path, const weft_load_options* options, weft_model** model) {
  return make_model(options, model,
                    [&](const ReadOptions& read) { return weft::load_graph(non_null(path, "path"), read); });
}

weft_status weft_model_load_memory(const void* data, size_t size, const weft_load_options* options,
                                   weft_model** model) {
  return make_model(options, model, [&](const ReadOptions& read) {
    weft::require(size <= INT64_MAX, "the size is ", size, "; expected the number of bytes in the model");
    return weft::load_graph(weft::Bytes(non_null(data, "data"), static_cast<int64_t>(size)), "", read);
  });
}

weft_status weft_model_create(const weft_graph* graph, const weft_load_options* options, weft_model** model) {
  return make_model(options, model, [&](const ReadOptions& read) {
    weft::Graph copy = non_null(graph, "graph")->graph;
    if (!read.fetch.empty()) weft::select_outputs(copy, read.fetch);
    weft::require(!copy.outputs.empty(),
                  "the graph has no outputs; expected a call of weft_graph_add_output");
    return copy;
  });
}

void weft_model_free(weft_model* model) { delete model; }

size_t weft_model_input_count(const weft_model* model) { return model != nullptr ? model->inputs.size() : 0; }

size_t weft_model_output_count(const weft_model* model) {
  return model != nullptr ? model->outputs.size() : 0;
}

const weft_value_info* weft_model_input(const weft_model* model, size_t index) {
  return index < weft_model_input_count(model) ? &model->inputs[index].info : nullptr;
}

const weft_value_info* weft_model_output(const weft_model* model, size_t index) {
  return index < weft_model_output_count(model) ? &model->outputs[index].info : nullptr;
}

const char* weft_model_metadata_key(const weft_model* model, size_t index) {
  if (model == nullptr || index >= model->model->graph().metadata.size()) return nullptr;
  return model->model->graph().metadata[index].first.c_str();
}

const char* weft_model_metadata(const weft_model* model, const char* key) {
  if (model == nullptr || key == nullptr) return nullptr;
  for (const auto& [name, value] : model->model->graph().metadata) {
    if (name == key) return value.c_str();
  }
  return nullptr;
}
