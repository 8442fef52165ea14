#include "graph/load.h"
#include "graph/rebuild.h"
#include "graph/streaming/streaming.h"
#include "ops/core/tensor/allocator.h"
#include "os/paths.h"
#include "runtime/capi/boundary.h"
#include "runtime/capi/handles.h"
#include "runtime/packed_cache.h"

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

StreamOptions stream_options(const weft_load_options& given) {
  StreamOptions options{.chunk = given.chunk};
  for (size_t i = 0; i < given.stream_count; ++i) {
    const weft_stream_input& input = non_null(given.stream, "stream")[i];
    options.inputs.push_back({non_null(input.name, "stream[i].name"), input.axis});
  }
  return options;
}

Graph streaming_if_asked(Graph graph, const weft_load_options& given) {
  if (given.stream_count == 0 && given.chunk == 0) return graph;
  return make_streaming(graph, stream_options(given));
}

ValueDescription::Axes axes_of(const Model& model, const ValueType& type) {
  ValueDescription::Axes axes;
  for (const Dim dim : type.dims) {
    const std::string_view name = model.dim_name(dim);
    axes.sizes.push_back(dim.known() ? dim.value() : -1);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a whole string of the model's
    axes.names.push_back(name.empty() ? "" : name.data());
  }
  return axes;
}

ValueDescription::Axes with_known_sizes(const Annotations::StatedShape& stated, const ValueType& type) {
  ValueDescription::Axes axes;
  for (int axis = 0; axis < stated.sizes.size(); ++axis) {
    const bool known = type.ranked && type.dims[axis].known();
    axes.sizes.push_back(known ? type.dims[axis].value() : stated.sizes[axis]);
    axes.names.push_back(known ? "" : stated.names[axis].c_str());
  }
  return axes;
}

ValueDescription describe_value(const Model& model, const std::string& name, const ValueType& type,
                                bool has_default) {
  const Annotations& annotations = model.graph().annotations;
  const auto stated = annotations.stated_shapes.find(name);
  const bool is_stated = stated != annotations.stated_shapes.end() &&
                         (!type.ranked || stated->second.sizes.size() == type.rank());
  ValueDescription value{.axes = axes_of(model, type)};
  value.stated = is_stated ? with_known_sizes(stated->second, type) : value.axes;
  if (const auto keys = annotations.map_keys.find(name); keys != annotations.map_keys.end())
    value.map_keys = std::make_unique<weft_tensor>(from_tensor(keys->second));
  value.info = {
      .name = name.c_str(),
      .dtype = static_cast<weft_dtype>(type.dtype),
      .rank = type.ranked ? type.rank() : -1,
      .shape = value.axes.sizes.data(),
      .dim_names = value.axes.names.data(),
      .optional = type.optional || has_default,
      .sequence = type.kind == ValueKind::kSequence,
      .has_default = has_default,
      .map_keys = value.map_keys.get(),
      .stated_rank = type.ranked || is_stated ? static_cast<int32_t>(value.stated.sizes.size()) : -1,
      .stated_shape = value.stated.sizes.data(),
      .stated_dim_names = value.stated.names.data()};
  return value;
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

/// What a load has been asked for.
struct Request {
  const weft_load_options& given;
  const ModelOptions& model;
  const ReadOptions& read;

  Graph graph_in(const Bytes& file, const std::string& folder) const {
    std::string variant = given.chunk != 0 ? str(given.chunk) : "";
    for (const StreamOptions::Input& input : stream_options(given).inputs)
      variant += str('\0', input.name, '\0', input.axis);
    const CacheOptions cache{given.cache_dir != nullptr ? given.cache_dir : "",
                             or_default(given.cache_bytes, 0, "cache_bytes")};
    return read_through_cache(cache, {file, folder, read, model, variant}, [&](const ReadOptions& noting) {
      return streaming_if_asked(load_graph(file, folder, noting), given);
    });
  }
};

weft_status make_model(const weft_load_options* given, weft_model** result,
                       FunctionRef<Graph(const Request&)> read) {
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
    handle->model = Model::create(read({options, for_model, for_reading}), for_model);
    if (!handle->model->auto_warning().empty()) warnings.push_back(handle->model->auto_warning());
    handle->log.write(warnings);
    describe_values(*handle);
    *result = handle.release();
  });
}

}  // namespace
}  // namespace weft::capi

using weft::capi::make_model;
using weft::capi::non_null;
using weft::capi::Request;

weft_status weft_model_load(const char* path, const weft_load_options* options, weft_model** model) {
  return make_model(options, model, [&](const Request& request) {
    const weft::Bytes file = weft::read_file(non_null(path, "path"), request.read.copy_weights);
    return weft::with_context([&] { return weft::printable(path); },
                              [&] { return request.graph_in(file, weft::folder_of(path)); });
  });
}

weft_status weft_model_load_memory(const void* data, size_t size, const weft_load_options* options,
                                   weft_model** model) {
  return make_model(options, model, [&](const Request& request) {
    weft::require(size <= INT64_MAX, "the size is ", size, "; expected the number of bytes in the model");
    return request.graph_in(weft::Bytes(non_null(data, "data"), static_cast<int64_t>(size)), "");
  });
}

weft_status weft_model_create(const weft_graph* graph, const weft_load_options* options, weft_model** model) {
  return make_model(options, model, [&](const Request& request) {
    weft::Graph copy = non_null(graph, "graph")->graph;
    if (!request.read.fetch.empty()) weft::select_outputs(copy, request.read.fetch);
    weft::require(!copy.outputs.empty(),
                  "the graph has no outputs; expected a call of weft_graph_add_output");
    return weft::capi::streaming_if_asked(std::move(copy), request.given);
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

const char* weft_model_provenance(const weft_model* model, const char* key) {
  if (model == nullptr || key == nullptr) return nullptr;
  const auto& provenance = model->model->graph().annotations.provenance;
  const auto found = provenance.find(key);
  return found != provenance.end() ? found->second.c_str() : nullptr;
}
