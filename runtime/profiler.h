// Times each kernel call, and writes and reads traces of them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/context.h"

namespace weft {

/// Seconds on a steady clock.
double now();

/// What one kernel does for one node in a run. In a loop's body, that is the sum over the trips.
struct KernelProfile {
  const Node* node = nullptr;
  const OpDef* op = nullptr;
  NodeId position = kNoNode;  ///< In the Model's own graph; none for a node of a subgraph.
  std::string shapes;         ///< Of its first call.
  std::string device;
  int stream = 0;
  int64_t calls = 0;
  LoopCounts parallel;  ///< Of its last call.
  double flops = 0;
  double bytes = 0;    ///< Read and written.
  double seconds = 0;  ///< The median over the runs, without the time of its subgraphs' nodes.
};

class Profiler final : public RunObserver {
 public:
  explicit Profiler(const Graph& graph);

  /// Watches one run.
  void run(Context& context);
  bool reads_elements() const override { return false; }
  LoopCounts* loop_counts() override { return &counts_; }
  void before(const NodeRun& run) override;
  void after(const NodeRun& run) override;

  /// In running order.
  std::vector<KernelProfile> results() const;
  /// The quickest run, which was the least disturbed, in Chrome's trace format, with a lane for each stream
  /// of each device.
  std::string trace() const;

 private:
  struct Record {
    KernelProfile profile;
    std::vector<double> seconds;  // By run.
  };
  struct Call {
    size_t record = 0;
    double start = 0;
    double seconds = 0;
    double nested_seconds = 0;
  };

  size_t record_for(const NodeRun& run);

  std::map<const Node*, NodeId> positions_;
  std::map<std::tuple<const Node*, const OpDef*>, size_t> index_;
  std::vector<Record> records_;
  std::vector<Call> open_;
  std::vector<Call> finished_;  // In this run.
  std::vector<Call> quickest_;
  double quickest_seconds_ = 0;
  size_t runs_ = 0;
  LoopCounts counts_;  // Since the last call ended.
};

/// The seconds of each node of `graph`, from a trace of that graph.
std::vector<double> read_trace(const std::string& path, const Graph& graph);

}  // namespace weft
