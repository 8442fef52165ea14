#pragma once

#include <atomic>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "runtime/device/gpu.h"
#include "tests/support/values.h"

namespace weft::testing {

/// A Gpu that runs the CPU's kernels, for testing plans and the executor. As with CUDA, a launch only queues
/// work. Its memory starts as NaNs, at addresses that crash the host if it touches them.
class TestGpu final : public Gpu {
 public:
  struct Options {
    uint64_t seed = 0;
    /// Each stream gets a thread. Otherwise no work is done until the host waits, and then in an order that
    /// the seed picks among those which the events allow.
    bool threads = false;
    std::set<std::string> refused_ops;
  };

  explicit TestGpu(Options options) : options_(std::move(options)), random_(options_.seed) {}

  std::string_view name() const override { return "cuda:0"; }
  int ordinal() const override { return 0; }
  std::string refusal(const Graph& graph, const Node& node) const override;
  const KernelDef& kernel(const OpDef& op) const override;
  void load_libraries(const OpDef& /*op*/) override {}
  bool is_pinned(const void* /*address*/) const override { return false; }
  std::shared_ptr<MemorySource> device_memory() override;
  std::shared_ptr<MemorySource> pinned_memory() override;
  std::unique_ptr<GpuStream> make_stream(std::shared_ptr<Allocator> allocator) override;
  std::unique_ptr<Event> make_event() override;
  std::unique_ptr<Recording> record(std::span<GpuStream* const> streams, int parts,
                                    FunctionRef<void(int)> submit) override;
  /// A foreign stream is another GpuStream of this device.
  void signal_from(void* foreign_stream, Event& event) override;
  void wait_in(void* foreign_stream, Event& event) override;

  /// Copies, as an embedder would make them.
  Tensor to_device(const Tensor& tensor);
  static Tensor to_host(const Tensor& tensor);

  /// Injected faults: the kernel or copy to fail, and the wait to ignore, counting from 0.
  std::atomic<int> failing_work = -1;
  std::atomic<int> ignored_wait = -1;

  std::atomic<int> launches = 0;  ///< Those of replays are not counted.
  std::atomic<int> replays = 0;
  std::atomic<int64_t> bytes_uploaded = 0;
  std::atomic<int64_t> bytes_downloaded = 0;

 private:
  class QueueStream;
  class MarkEvent;
  class Tape;
  class QueuedKernel;
  struct Mark;

  void wait_for(const Mark& mark);

  Options options_;
  Random random_;
  std::vector<QueueStream*> lazy_streams_;
};

}  // namespace weft::testing
