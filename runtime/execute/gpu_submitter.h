#pragma once

#include <span>
#include <vector>

#include "runtime/execute/call.h"
#include "runtime/execute/workspace.h"

namespace weft {

/// Submits the steps of a plan that uses the GPU, and runs those of the host in between. If the host has no
/// part in the GPU's work but to feed it and take its results, that work is recorded on its second run, as a
/// CUDA Graph, and replayed from then on. The steps that a refit changes are updated in it.
class GpuSubmitter {
 public:
  GpuSubmitter(const Plan& plan, std::span<Call> calls, Workspace& workspace);

  /// The plan's tensors must point at their memory. On return the host's steps are done and the GPU's may not
  /// be; after a failure, nothing is under way.
  void run();
  /// Says that a step has other sizes than it had.
  void revise(int step);

 private:
  /// A recording holds for one set of addresses. State and outputs take turns between two buffers each.
  struct Recorded {
    std::vector<intptr_t> addresses;
    std::unique_ptr<Recording> recording;  // Null until those addresses come a second time.
    std::vector<int> revised;  // The steps that have changed since it was last replayed, in order.
  };

  void submit(Call& call);
  void submit_observed(Call& call, RunObserver& observer);
  void submit_all();
  void replay(Recording& recording);
  void note_addresses();
  Recorded* find_recorded();
  Recording* recording_for_addresses();
  void note_failure(const Error& error);

  const Plan& plan_;
  std::span<Call> calls_;
  Workspace& workspace_;
  GpuWorkspace& gpu_;
  bool recordable_;
  int failures_ = 0;  // In a row, to record or to update.
  int64_t runs_to_skip_ = 0;
  size_t fed_at_ = 0;           // The host's steps before this one are all that the GPU needs of it.
  std::vector<int> witnesses_;  // A tensor in each block of memory that the GPU touches.
  std::vector<intptr_t> addresses_;
  std::vector<Recorded> recorded_;  // The most recently used first.
};

}  // namespace weft
