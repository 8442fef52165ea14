#pragma once

#include <span>
#include <vector>

#include "runtime/execute/call.h"
#include "runtime/execute/workspace.h"

namespace weft {

/// Submits the steps of a plan that uses the GPU, and runs those of the host in between. If the host has no
/// part in the GPU's work but to feed it and take its results, that work is recorded on its second run, as a
/// CUDA Graph, and replayed from then on.
class GpuSubmitter {
 public:
  GpuSubmitter(const Plan& plan, std::span<Call> calls, Workspace& workspace);

  /// The plan's tensors must point at their memory. On return the host's steps are done and the GPU's may not
  /// be; after a failure, nothing is under way.
  void run();

 private:
  /// A recording holds for one set of addresses. State and outputs take turns between two buffers each.
  struct Recorded {
    std::vector<intptr_t> addresses;
    std::unique_ptr<Recording> recording;  // Null until those addresses come a second time.
  };

  void submit(Call& call);
  void submit_observed(Call& call, RunObserver& observer);
  void submit_all();
  void replay(Recording& recording);
  void note_addresses();
  Recording* recording_for_addresses();

  const Plan& plan_;
  std::span<Call> calls_;
  Workspace& workspace_;
  GpuWorkspace& gpu_;
  bool recordable_;
  size_t fed_at_ = 0;           // The host's steps before this one are all that the GPU needs of it.
  std::vector<int> witnesses_;  // A tensor in each block of memory that the GPU touches.
  std::vector<intptr_t> addresses_;
  std::vector<Recorded> recorded_;  // The most recently used first.
};

}  // namespace weft
