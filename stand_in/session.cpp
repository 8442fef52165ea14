#include "stand_in/session.h"

#include <random>

#include "stand_in/table.h"

namespace weft::ort {
namespace {

// These would change what a session does. Other entries tune ONNX Runtime's own machinery.
constexpr std::array kRefusedEntries{"session.disable_cpu_ep_fallback", "ep.context_enable",
                                     "session.model_external_initializers_file_folder_path"};

bool is_set(const SessionOptions& options, std::string_view key) {
  const auto found = options.entries.find(key);
  return found != options.entries.end() && !found->second.empty() && found->second != "0";
}

Logger logger_for(const Environment& environment, const SessionOptions& options) {
  Logger logger = options.logger.function != nullptr ? options.logger : environment.logger;
  logger.threshold = (options.logger.threshold >= 0 ? options.logger : environment.logger).threshold;
  logger.id = (!options.logger.id.empty() ? options.logger : environment.logger).id;
  return logger;
}

Type type_of(const weft_value_info& info, const SessionOptions& options, bool is_input) {
  Type type{.dtype = info.dtype, .ranked = info.stated_rank >= 0};
  if (info.map_keys != nullptr) {
    type = Type::holding(Kind::kMap, type, info.map_keys->dtype);
    return is_input ? type : Type::holding(Kind::kSequence, type);
  }
  for (int axis = 0; axis < info.stated_rank; ++axis) {
    const auto fixed = options.sizes.find(info.stated_dim_names[axis]);
    type.shape.push_back(fixed != options.sizes.end() ? fixed->second : info.stated_shape[axis]);
    type.dim_names.emplace_back(type.shape.back() < 0 ? info.stated_dim_names[axis] : "");
  }
  if (info.sequence != 0) type = Type::holding(Kind::kSequence, type);
  return info.optional != 0 && info.has_default == 0 ? Type::holding(Kind::kOptional, type) : type;
}

const weft_value_info* find_port(const std::vector<SharedModel::Port>& ports, std::string_view name) {
  const auto found =
      std::ranges::find(ports, name, [](const SharedModel::Port& port) { return port.info->name; });
  return found != ports.end() ? found->info : nullptr;
}

Session* new_session(const Environment& environment, const SessionOptions* options, const char* path,
                     std::string_view bytes = {}) {
  return new Session(std::make_shared<SharedModel>(
      environment, options != nullptr ? *options : SessionOptions(), path, bytes));
}

template <std::vector<SharedModel::Port> SharedModel::* kPorts>
void add_port_entries(Table& table, EntryName count, EntryName type, EntryName name) {
  static constexpr auto kPort = [](const Session& session, size_t index) -> const SharedModel::Port& {
    require(index < ((*session).*kPorts).size(), "the index is past the end");
    return ((*session).*kPorts)[index];
  };
  table.add(count, [](const Session& session, size_t& out) { out = ((*session).*kPorts).size(); });
  table.add(type, [](const Session& session, size_t index, Type*& out) {
    out = new Type(kPort(session, index).type);
  });
  table.add(name, [](const Session& session, size_t index, Allocator& allocator, char*& out) {
    out = allocator.copy_of(kPort(session, index).info->name);
  });
}

char* copy_of_fact(const Session& session, const char* key, Allocator& allocator) {
  const char* fact = weft_model_provenance(session->model(), key);
  return allocator.copy_of(fact != nullptr ? fact : "");
}

// The first key is Weft's own if the file names its producer.
std::vector<std::string_view> custom_keys(const Session& session) {
  std::vector<std::string_view> keys;
  size_t index = weft_model_provenance(session->model(), "producer") != nullptr ? 1 : 0;
  while (const char* key = weft_model_metadata_key(session->model(), index++)) keys.emplace_back(key);
  return keys;
}

void add_metadata_entries(Table& table) {
  table.add("SessionGetModelMetadata",
            [](const Session& session, Session*& out) { out = new Session(session); });
  table.add_release<Session>("ReleaseModelMetadata");
#define WEFT_FACT(entry, key)                                                     \
  table.add(entry, [](const Session& session, Allocator& allocator, char*& out) { \
    out = copy_of_fact(session, key, allocator);                                  \
  })
  WEFT_FACT("ModelMetadataGetProducerName", "producer");
  WEFT_FACT("ModelMetadataGetGraphName", "graph_name");
  WEFT_FACT("ModelMetadataGetDomain", "domain");
  WEFT_FACT("ModelMetadataGetDescription", "description");
  WEFT_FACT("ModelMetadataGetGraphDescription", "graph_description");
#undef WEFT_FACT
  table.add("ModelMetadataGetVersion", [](const Session& session, int64_t& out) {
    const char* version = weft_model_provenance(session->model(), "version");
    out = version != nullptr ? std::stoll(version) : INT64_MAX;
  });
  table.add("ModelMetadataLookupCustomMetadataMap",
            [](const Session& session, Allocator& allocator, const char* key, char*& out) {
              const bool present = std::ranges::count(custom_keys(session), non_null(key)) > 0;
              out = present ? allocator.copy_of(weft_model_metadata(session->model(), key)) : nullptr;
            });
  table.add("ModelMetadataGetCustomMetadataMapKeys",
            [](const Session& session, Allocator& allocator, char**& out, int64_t& count) {
              const std::vector<std::string_view> keys = custom_keys(session);
              count = std::ssize(keys);
              out = keys.empty() ? nullptr : static_cast<char**>(allocator.take(keys.size() * sizeof(char*)));
              std::ranges::transform(keys, out, [&](std::string_view key) { return allocator.copy_of(key); });
            });
}

}  // namespace

SharedModel::SharedModel(const Environment& environment, const SessionOptions& options, const char* path,
                         std::string_view bytes)
    : logger_(logger_for(environment, options)) {
  for (const char* key : kRefusedEntries) {
    if (is_set(options, key)) fail_as_missing(key);
  }
  const int gpu = options.gpu.value_or(kNoGpu);
  const std::string device = gpu == kNoGpu ? "cpu" : "cuda:" + std::to_string(gpu);
  const bool flushes = is_set(options, "session.set_denormal_as_zero") ||
                       (options.shares_threads && environment.threads.flush_subnormals);
  // ONNX Runtime holds no run to the names of axes, which is what Weft warns of once a model is loaded.
  const auto log = [](void* self, const char* message) {
    const auto& shared = *static_cast<const SharedModel*>(self);
    shared.logger_.write(shared.loaded_ ? Logger::kInfo : Logger::kWarning, message);
  };
  const weft_load_options load{
      .struct_size = sizeof load,
      .flags = (flushes ? uint32_t{WEFT_LOAD_FLUSH_SUBNORMALS} : 0U) |
               (options.tf32 ? uint32_t{WEFT_LOAD_ALLOW_TF32} : 0U),
      .threads = options.shares_threads ? environment.threads.count : options.threads,
      .device = device.c_str(),
      .log = log,
      .log_user_data = this};
  weft_model* model = nullptr;
  check(path != nullptr ? weft_model_load(path, &load, &model)
                        : weft_model_load_memory(bytes.data(), bytes.size(), &load, &model));
  model_.reset(model);
  loaded_ = true;
  for (size_t i = 0; const weft_value_info* input = weft_model_input(model, i); ++i)
    (input->has_default != 0 ? initializers : inputs)
        .push_back({input, type_of(*input, options, /*is_input=*/true)});
  for (size_t i = 0; const weft_value_info* output = weft_model_output(model, i); ++i)
    outputs.push_back({output, type_of(*output, options, /*is_input=*/false)});
}

const weft_value_info* SharedModel::find_input(std::string_view name) const {
  return find_port(inputs, name);
}

const weft_value_info& SharedModel::output(std::string_view name) const {
  if (const weft_value_info* found = find_port(outputs, name)) return *found;
  throw Status(Code::kInvalidArgument, "the model has no output '" + std::string(name) + "'");
}

ContextHandle SharedModel::take_context() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(++context_count_);
    weft_context* context = nullptr;
    check(weft_context_create(model(), &context));
    idle_.emplace_back(context, weft_context_free);
    check(weft_context_set_seed(context, std::random_device()()));
  }
  ContextHandle context = std::move(idle_.back());
  idle_.pop_back();
  return context;
}

void SharedModel::give_back(ContextHandle context) noexcept {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(context));
}

void add_session_entries(Table& table) {
  using Options = const SessionOptions*;
  table.add("CreateSession", [](const Environment& environment, const char* path, Options options,
                                Session*& out) { out = new_session(environment, options, non_null(path)); });
  table.add("CreateSessionFromArray",
            [](const Environment& environment, const char* data, size_t size, Options options,
               Session*& out) { out = new_session(environment, options, nullptr, {non_null(data), size}); });
  table.add("CreateSessionWithPrepackedWeightsContainer",
            [](const Environment& environment, const char* path, Options options, void* /*container*/,
               Session*& out) { out = new_session(environment, options, non_null(path)); });
  table.add(
      "CreateSessionFromArrayWithPrepackedWeightsContainer",
      [](const Environment& environment, const char* data, size_t size, Options options, void* /*container*/,
         Session*& out) { out = new_session(environment, options, nullptr, {non_null(data), size}); });
  table.add_release<Session>("ReleaseSession");
  add_port_entries<&SharedModel::inputs>(table, "SessionGetInputCount", "SessionGetInputTypeInfo",
                                         "SessionGetInputName");
  add_port_entries<&SharedModel::outputs>(table, "SessionGetOutputCount", "SessionGetOutputTypeInfo",
                                          "SessionGetOutputName");
  add_port_entries<&SharedModel::initializers>(table, "SessionGetOverridableInitializerCount",
                                               "SessionGetOverridableInitializerTypeInfo",
                                               "SessionGetOverridableInitializerName");
  // No session is profiled, so there is no file.
  table.add("SessionEndProfiling",
            [](Session& /*session*/, Allocator& allocator, char*& out) { out = allocator.copy_of(""); });
  table.add("SessionGetProfilingStartTimeNs", [](const Session& /*session*/, uint64_t& out) { out = 0; });
  table.add_hints({"SetEpDynamicOptions", "SessionReleaseCapturedGraph"});
  add_metadata_entries(table);
}

}  // namespace weft::ort
