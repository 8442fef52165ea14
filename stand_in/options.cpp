#include "stand_in/options.h"

#include <cstdio>
#include <utility>

#include "stand_in/table.h"

namespace weft::ort {
namespace {

/// The start of OrtCUDAProviderOptions.
struct OldCudaOptions {
  int gpu;
  int32_t search;
  size_t memory_limit;
  int arena_strategy;
  int copies_in_default_stream;
  int has_stream;
};

/// Stands for a configuration that is only a hint.
struct Hint {};

void use_cuda(SessionOptions& options, const Entries& cuda) {
  const auto number = [&](std::string_view key) {
    const auto found = cuda.find(key);
    return found != cuda.end() ? std::stoll(found->second) : 0;
  };
  if (number("has_user_compute_stream") != 0 || number("user_compute_stream") != 0)
    fail_as_missing("user_compute_stream");
  options.choose_device(static_cast<int>(number("device_id")));
  options.tf32 = number("use_tf32") != 0;
}

void update(Entries& entries, const char* const* keys, const char* const* values, size_t count) {
  for (size_t i = 0; i < count; ++i) entries.insert_or_assign(non_null(keys[i]), non_null(values[i]));
}

bool has_gpu() {
  constexpr std::string_view kProbe = R"({"inputs": [{"name": "x", "dtype": "bool"}], "outputs": ["x"]})";
  const weft_load_options options{.struct_size = sizeof options, .threads = 1, .device = "cuda"};
  weft_model* model = nullptr;
  const weft_status status = weft_model_load_memory(kProbe.data(), kProbe.size(), &options, &model);
  weft_model_free(model);
  return status == WEFT_OK;
}

void add_environment_entries(Table& table) {
  using Function = Logger::Function;
  table.add("CreateEnv", [](int32_t level, std::string_view id, Environment*& out) {
    out = new Environment{{level, std::string(id)}};
  });
  table.add("CreateEnvWithCustomLogger",
            [](Function function, void* parameter, int32_t level, std::string_view id, Environment*& out) {
              out = new Environment{{level, std::string(id), function, parameter}};
            });
  table.add("CreateEnvWithGlobalThreadPools",
            [](int32_t level, std::string_view id, const ThreadOptions& threads, Environment*& out) {
              out = new Environment{{level, std::string(id)}, threads};
            });
  table.add("CreateEnvWithCustomLoggerAndGlobalThreadPools",
            [](Function function, void* parameter, int32_t level, std::string_view id,
               const ThreadOptions& threads, Environment*& out) {
              out = new Environment{{level, std::string(id), function, parameter}, threads};
            });
  table.add("UpdateEnvWithCustomLogLevel",
            [](Environment& environment, int32_t level) { environment.logger.threshold = level; });
  table.add_release<Environment>("ReleaseEnv");

  table.add("CreateThreadingOptions", [](ThreadOptions*& out) { out = new ThreadOptions; });
  table.add("SetGlobalIntraOpNumThreads", [](ThreadOptions& threads, int count) { threads.count = count; });
  table.add("SetGlobalDenormalAsZero", [](ThreadOptions& threads) { threads.flush_subnormals = true; });
  table.add_release<ThreadOptions>("ReleaseThreadingOptions");

  table.add("GetAvailableProviders", [](const char* const*& out, int& count) {
    static constexpr std::array kProviders{"CUDAExecutionProvider", "CPUExecutionProvider"};
    static const bool gpu = has_gpu();
    out = kProviders.data() + (gpu ? 0 : 1);
    count = gpu ? 2 : 1;
  });
  table.add("CreateArenaCfg", [](size_t /*most*/, int /*strategy*/, int /*first*/, int /*waste*/,
                                 Hint*& out) { out = new Hint; });
  table.add("CreateArenaCfgV2", [](const void* /*keys*/, const void* /*values*/, size_t /*count*/,
                                   Hint*& out) { out = new Hint; });
  table.add("CreatePrepackedWeightsContainer", [](Hint*& out) { out = new Hint; });
  table.add_release<Hint>("ReleaseArenaCfg");
  table.add_release<Hint>("ReleasePrepackedWeightsContainer");
  table.add_hints({"ReleaseAvailableProviders", "EnableTelemetryEvents", "DisableTelemetryEvents",
                   "SetLanguageProjection", "SetGlobalInterOpNumThreads", "SetGlobalSpinControl",
                   "CreateAndRegisterAllocator", "CreateAndRegisterAllocatorV2"});
}

void add_session_option_entries(Table& table) {
  using Options = SessionOptions;
  table.add("CreateSessionOptions", [](Options*& out) { out = new Options; });
  table.add("CloneSessionOptions", [](const Options& options, Options*& out) { out = new Options(options); });
  table.add_release<Options>("ReleaseSessionOptions");
  table.add("SetIntraOpNumThreads",
            [](Options& options, int count) { options.threads = std::max(count, 0); });
  table.add("DisablePerSessionThreads", [](Options& options) { options.shares_threads = true; });
  table.add("SetSessionLogId", [](Options& options, std::string_view id) { options.logger.id = id; });
  table.add("SetSessionLogSeverityLevel",
            [](Options& options, int level) { options.logger.threshold = level; });
  table.add("SetUserLoggingFunction", [](Options& options, Logger::Function function, void* parameter) {
    options.logger.function = function;
    options.logger.parameter = parameter;
  });
  table.add("AddFreeDimensionOverrideByName", [](Options& options, std::string_view name, int64_t size) {
    options.sizes[std::string(name)] = size;
  });
  table.add("AddSessionConfigEntry", [](Options& options, const char* key, const char* value) {
    update(options.entries, &key, &value, 1);
  });
  table.add("HasSessionConfigEntry", [](const Options& options, std::string_view key, int& out) {
    out = options.entries.contains(key);
  });
  table.add("GetSessionConfigEntry",
            [](const Options& options, std::string_view key, char* buffer, size_t& size) {
              const auto found = options.entries.find(key);
              require(found != options.entries.end(), "the options have no entry with this key");
              const size_t capacity = std::exchange(size, found->second.size() + 1);
              if (buffer == nullptr) return;
              require(capacity >= size, "the buffer is too small for the entry");
              std::copy_n(found->second.c_str(), size, buffer);
            });
  table.add_hints({"SetSessionExecutionMode", "DisableProfiling", "EnableMemPattern", "DisableMemPattern",
                   "EnableCpuMemArena", "DisableCpuMemArena", "SetSessionLogVerbosityLevel",
                   "SetSessionGraphOptimizationLevel", "SetInterOpNumThreads", "AddFreeDimensionOverride",
                   "SetDeterministicCompute"});

  table.add("SessionOptionsAppendExecutionProvider_CUDA", [](Options& options, const OldCudaOptions& cuda) {
    if (cuda.has_stream != 0) fail_as_missing("user_compute_stream");
    options.choose_device(cuda.gpu);
  });
  table.add("SessionOptionsAppendExecutionProvider_CUDA_V2",
            [](Options& options, const Entries& cuda) { use_cuda(options, cuda); });
  table.add("CreateCUDAProviderOptions", [](Entries*& out) { out = new Entries; });
  table.add("UpdateCUDAProviderOptions", [](Entries& cuda, const char* const* keys, const char* const* values,
                                            size_t count) { update(cuda, keys, values, count); });
  table.add_release<Entries>("ReleaseCUDAProviderOptions");
  table.add("SessionOptionsAppendExecutionProvider", [](Options& options, std::string_view name) {
    if (name != "CPU" && name != "CPUExecutionProvider")
      fail_as_missing("SessionOptionsAppendExecutionProvider for " + std::string(name));
    options.choose_device(kNoGpu);
  });
}

void add_run_option_entries(Table& table) {
  using Options = RunOptions;
  table.add("CreateRunOptions", [](Options*& out) { out = new Options; });
  table.add_release<Options>("ReleaseRunOptions");
  table.add("RunOptionsSetRunLogVerbosityLevel",
            [](Options& options, int level) { options.verbosity = level; });
  table.add("RunOptionsSetRunLogSeverityLevel",
            [](Options& options, int level) { options.severity = level; });
  table.add("RunOptionsSetRunTag", [](Options& options, std::string_view tag) { options.tag = tag; });
  table.add("RunOptionsGetRunLogVerbosityLevel",
            [](const Options& options, int& out) { out = options.verbosity; });
  table.add("RunOptionsGetRunLogSeverityLevel",
            [](const Options& options, int& out) { out = options.severity; });
  table.add("RunOptionsGetRunTag",
            [](const Options& options, const char*& out) { out = options.tag.c_str(); });
  table.add("AddRunConfigEntry", [](Options& options, const char* key, const char* value) {
    update(options.entries, &key, &value, 1);
  });
  table.add_plain("GetRunConfigEntry", [](const Options* options, const char* key) {
    const auto found = options->entries.find(key);
    return found != options->entries.end() ? found->second.c_str() : nullptr;
  });
  table.add("RunOptionsSetTerminate", [](Options& options) {
    const std::scoped_lock lock(options.mutex);
    options.terminate = true;
    for (weft_context* context : options.running) check(weft_context_cancel(context));
  });
  table.add("RunOptionsUnsetTerminate", [](Options& options) {
    const std::scoped_lock lock(options.mutex);
    options.terminate = false;
  });
  table.add_hints({"RunOptionsDisableProfiling"});
}

}  // namespace

void Logger::write(int32_t severity, const char* message) const {
  if (severity < threshold) return;
  if (function != nullptr) {
    function(parameter, severity, "weft", id.c_str(), "", message);
  } else {
    static_cast<void>(std::fprintf(stderr, "[%c:weft:%s] %s\n", "VIWEF"[severity], id.c_str(), message));
  }
}

void add_option_entries(Table& table) {
  add_environment_entries(table);
  add_session_option_entries(table);
  add_run_option_entries(table);
}

}  // namespace weft::ort
