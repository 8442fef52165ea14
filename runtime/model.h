#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "graph/graph.h"
#include "graph/limits.h"
#include "runtime/device/thread_pool.h"
#include "runtime/plan/placement.h"

namespace weft {

class Gpu;
struct PassRecord;
struct Program;

struct ModelOptions {
  /// CPU threads, the caller's included; 0 for all that the process may use.
  int threads = 0;
  /// "cpu", "cuda", "cuda:N" or "auto".
  std::string device = "cpu";
  /// Without it (-O0), no pass runs but those that make the graph runnable.
  bool optimize = true;
  /// See PassOptions.
  bool fuse_pointwise = true;
  std::vector<PassRecord>* pass_log = nullptr;
  Limits limits;
  /// Lets float32 GEMMs and convolutions on a GPU use tensor cores, which keep 10 bits of each mantissa.
  bool tf32 = false;
  /// Lets a plan that has run twice be replayed as a CUDA Graph.
  bool cuda_graphs = true;
  /// Has the CPU count subnormal operands and results as zero during a run.
  bool flush_subnormals = false;
  /// Stands in for the CUDA device that would be opened: for tests.
  std::shared_ptr<Gpu> gpu;
};

/// The graph after every pass, as a Model with these options would run it.
Graph prepare_graph(Graph graph, const ModelOptions& options);

/// A graph that is ready to run. Immutable, and shared by any number of Contexts and threads.
class Model {
 public:
  /// Folded and packed weights come from Allocator::current().
  static std::shared_ptr<const Model> create(Graph graph, const ModelOptions& options = {});

  /// With a `reason_for_cpu`, no GPU is tried.
  Model(Graph graph, const ModelOptions& options, std::string reason_for_cpu = "");
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  /// After the passes. Its inputs and outputs are those of the graph that was given.
  const Graph& graph() const { return *graph_; }
  const Program& program() const { return *program_; }
  ThreadPool& workers() const { return pool_; }
  bool flushes_subnormals() const { return flushes_subnormals_; }
  bool uses_cuda_graphs() const { return uses_cuda_graphs_; }
  /// Says why the device "auto" left the whole model on the CPU, or is empty.
  std::string auto_warning() const {
    return reason_for_cpu_.empty() ? "" : "the device 'auto' is the CPU: " + reason_for_cpu_;
  }
  /// Null unless the options or a node ask for a GPU and there is one.
  Gpu* gpu() const { return gpu_.get(); }
  /// Why a node of graph(), or of a subgraph, runs where it does.
  std::string placement_reason(const Node& node) const { return placement_.reason(node); }

  std::optional<size_t> find_input(std::string_view name) const;
  /// An unknown name fails with a suggestion.
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;
  const ValueType& input_type(size_t index) const { return graph_->values[graph_->inputs[index].value].type; }
  const ValueType& output_type(size_t index) const {
    return graph_->values[graph_->outputs[index].value].type;
  }
  /// The name of the input dimension that `dim` equals as declared, or "".
  std::string_view dim_name(Dim dim) const;
  /// As "float32[batch, 3, past + new, ?]".
  std::string describe(const ValueType& type) const;

  struct InputAxis {
    size_t input;
    int axis;
  };
  /// Each input axis that has the name of an earlier one, after the first that it must equal, or else that it
  /// is advised to.
  const std::vector<std::pair<InputAxis, InputAxis>>& tied_axes() const { return tied_axes_; }

 private:
  mutable ThreadPool pool_;
  bool flushes_subnormals_;
  bool uses_cuda_graphs_;
  std::string reason_for_cpu_;
  std::shared_ptr<Gpu> gpu_;
  Placement placement_;
  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<const Program> program_;
  std::vector<std::pair<InputAxis, InputAxis>> tied_axes_;
  std::unordered_map<uint64_t, std::string_view> dim_names_;  // By Dim::hash.
  std::unordered_map<std::string_view, size_t> input_indices_;
  std::unordered_map<std::string_view, size_t> output_indices_;
};

}  // namespace weft
