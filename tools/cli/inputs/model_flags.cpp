#include "tools/cli/inputs/model_flags.h"

#include <algorithm>

#include "graph/load.h"
#include "os/paths.h"
#include "os/processors.h"
#include "runtime/capi/plugin.h"
#include "runtime/packed_cache.h"
#include "tools/cli/console.h"

namespace weft::cli {

void declare_plugins(Flags& flags) {
  flags.action("--plugin LIBRARY", load_plugin, "Load the ops of a plug-in; repeatable");
}

void ModelFlags::declare_loading(Flags& flags) {
  flags.group("Loading");
  declare_plugins(flags);
  flags.flag("--copy-weights", copy_weights_,
             "Read a .weft file instead of mapping it, so that it may change");
  flags.text("--cache-dir DIR", cache_folder_,
             "Keep packed models there, for later starts (default: $WEFT_CACHE_DIR)");
  flags.bytes("--max-memory SIZE", max_memory_,
              "Cap on tensor memory, such as 2GiB (default: the machine's)");
  flags.integer("--max-nodes N", limits_.nodes, 0, INT32_MAX, str("Nodes in a model (", limits_.nodes, ')'));
  flags.integer("--max-nesting N", limits_.nesting, 1, Limits::kDeepestNesting,
                str("Depth of subgraphs, functions and JSON (", limits_.nesting, ')'));
  flags.bytes("--max-folded SIZE", limits_.folded_bytes,
              str("What constant folding may add (", format_bytes(limits_.folded_bytes), ')'));
  flags.bytes("--max-decompressed SIZE", limits_.decompressed_bytes,
              str("What a .npz file may unpack to (", format_bytes(limits_.decompressed_bytes), ')'));
}

void ModelFlags::declare_running(Flags& flags) {
  flags.group("Running");
  flags.integer("--threads N", threads_, 0, kMostThreads,
                "CPU threads (default: all that the process may use)");
  flags.text("--device DEVICE", device_, "cpu (the default), cuda, cuda:N or auto");
  flags.flag("--no-cuda-graphs", no_cuda_graphs_, "Launch every kernel on a GPU directly");
  flags.flag("--tf32", tf32_, "Let float32 GEMMs on a GPU round their operands to 10 bits");
  flags.flag("--flush-subnormals", flush_subnormals_, "Count subnormal floats as zero on the CPU, for speed");
  flags.integer("-O LEVEL", optimization_, 0, 3, "-O0 runs the graph as written, with no passes");
  flags.integer("--seed N", seed_, 0, INT64_MAX, "For random ops and random inputs (0)");
  flags.number("--timeout SECONDS", timeout_, "Stop a run that takes longer");
  declare_loading(flags);
}

void ModelFlags::declare_fetch(Flags& flags) {
  flags.repeated("--fetch NAME", fetch_, "A value to compute in place of the outputs; repeatable");
}

Allocator& ModelFlags::allocator() const {
  if (max_memory_ > 0) allocator_->set_cap(max_memory_);
  return *allocator_;
}

Bytes ModelFlags::open(const std::string& path) const {
  const Allocator::Scope scope(allocator());
  return read_file(path, copy_weights_);
}

Graph ModelFlags::read_with(const std::string& path, ReadOptions options,
                            FunctionRef<Graph(const ReadOptions&)> read) const {
  const Allocator::Scope scope(allocator());
  std::vector<std::string> warnings;
  options.limits = limits_;
  options.copy_weights = copy_weights_;
  options.warnings = &warnings;
  Graph graph = with_context([&] { return printable(path); }, [&] { return read(options); });
  for (const std::string& warning : warnings) warn(path, ": ", warning);
  return graph;
}

Graph ModelFlags::read(const Bytes& file, const std::string& path) const {
  return read_with(path, {.fetch = fetch_},
                   [&](const ReadOptions& options) { return load_graph(file, folder_of(path), options); });
}

Graph ModelFlags::read_to_run(const std::string& path, const std::vector<std::string>& fetch) const {
  const ModelOptions model = model_options();
  const Bytes file = open(path);
  const std::string folder = folder_of(path);
  const bool use_packed = model.optimize && model.fuse_pointwise && model.device == "cpu";
  return read_with(path, {.fetch = fetch, .use_packed = use_packed}, [&](const ReadOptions& options) {
    return read_through_cache({cache_folder_}, {file, folder, options, model},
                              [&](const ReadOptions& noting) { return load_graph(file, folder, noting); });
  });
}

ModelOptions ModelFlags::model_options() const {
  // Whether the device is there is for the Model to say.
  if (device_ != "cpu" && device_ != "auto" && device_ != "cuda" && !device_.starts_with("cuda:")) {
    throw UsageError(str("--device: expected cpu, cuda, cuda:N or auto, got ", quote(device_)));
  }
  ModelOptions options;
  options.threads = static_cast<int>(threads_);
  options.device = device_;
  options.tf32 = tf32_;
  options.cuda_graphs = !no_cuda_graphs_;
  options.flush_subnormals = flush_subnormals_;
  options.optimize = optimization_ > 0;
  options.fuse_pointwise = fuse_pointwise_;
  options.limits = limits_;
  return options;
}

std::shared_ptr<const Model> ModelFlags::prepare(Graph graph, const ModelOptions& options) const {
  const Allocator::Scope scope(allocator());
  std::shared_ptr<const Model> model = Model::create(std::move(graph), options);
  if (!model->auto_warning().empty()) warn(model->auto_warning());
  return model;
}

std::shared_ptr<const Model> ModelFlags::load(const std::string& path) const {
  const Progress progress(str("loading ", printable(path)));
  return prepare(read_to_run(path, fetch_), model_options());
}

std::unique_ptr<Context> ModelFlags::make_context(std::shared_ptr<const Model> model) const {
  auto context = std::make_unique<Context>(std::move(model));
  context->set_seed(seed_);
  if (timeout_) context->interrupt().set_timeout(*timeout_);
  cap_memory(*context);
  return context;
}

void ModelFlags::cap_memory(Context& context) const {
  if (max_memory_ > 0) context.allocator().set_cap(max_memory_ - allocator_->bytes_in_use());
}

void pass_on_warnings(Context& context) {
  for (const std::string& warning : context.take_warnings()) warn(warning);
}

void run_once(Context& context) {
  pass_on_warnings(context);
  {
    const Progress progress("running");
    context.run();
  }
  pass_on_warnings(context);
}

}  // namespace weft::cli
