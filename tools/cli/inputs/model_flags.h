// The flags that say how to load and run a model, and what follows from them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/io/bytes.h"
#include "graph/read_options.h"
#include "runtime/context.h"
#include "tools/cli/command.h"

namespace weft::cli {

void declare_plugins(Flags& flags);

class ModelFlags {
 public:
  /// The threads, device, passes, seed and timeout; the limits, the plug-ins, and how files are read.
  void declare_running(Flags& flags);
  void declare_fetch(Flags& flags);

  /// Mapped, or copied if the flags say so.
  Bytes open(const std::string& path) const;
  /// The graph as the file has it, cut to --fetch.
  Graph read(const Bytes& file, const std::string& path) const;
  Graph read(const std::string& path) const { return read(open(path), path); }
  /// The graph to run, cut to `fetch`: the packed one, if there is one that suits.
  Graph read_to_run(const std::string& path, const std::vector<std::string>& fetch) const;
  std::shared_ptr<const Model> prepare(Graph graph, const ModelOptions& options) const;
  /// Both steps, with a note of progress.
  std::shared_ptr<const Model> load(const std::string& path) const;
  std::unique_ptr<Context> make_context(std::shared_ptr<const Model> model) const;
  /// Serves the weights and the inputs, under --max-memory.
  Allocator& allocator() const;
  /// Leaves the Context what those have not taken.
  void cap_memory(Context& context) const;

  /// So that an observer sees the result of each. They are the same as when they are fused.
  void keep_pointwise_nodes() { fuse_pointwise_ = false; }
  ModelOptions model_options() const;
  const Limits& limits() const { return limits_; }
  const std::vector<std::string>& fetch() const { return fetch_; }
  uint64_t seed() const { return seed_; }

 private:
  void declare_loading(Flags& flags);
  Graph read_with(const std::string& path, ReadOptions options,
                  FunctionRef<Graph(const ReadOptions&)> read) const;

  std::vector<std::string> fetch_;
  int64_t threads_ = 0;
  std::string device_ = "cpu";
  bool tf32_ = false;
  bool no_cuda_graphs_ = false;
  bool fuse_pointwise_ = true;
  bool flush_subnormals_ = false;
  int64_t optimization_ = 1;
  int64_t seed_ = 0;
  std::optional<double> timeout_;
  bool copy_weights_ = false;
  std::string cache_folder_;
  Limits limits_;
  int64_t max_memory_ = 0;
  std::shared_ptr<Allocator> allocator_ = std::make_shared<Allocator>();
};

void pass_on_warnings(Context& context);
/// Runs once, and passes the Context's warnings on.
void run_once(Context& context);

}  // namespace weft::cli
