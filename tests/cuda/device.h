// The tests in this folder run on the first GPU, or on the emulator if WEFT_CUDA_MODULE names that.
#pragma once

#include <memory>
#include <vector>

#include "runtime/context.h"
#include "runtime/device/gpu.h"
#include "tests/cuda/emulator/controls.h"
#include "tests/ops/registry/samples.h"
#include "tests/support/graphs.h"

namespace weft::testing {

/// Skips its tests if there is no GPU.
class OnGpu : public ::testing::Test {
 protected:
  void SetUp() override;

  std::shared_ptr<const Model> model_of(const Graph& graph, bool optimize = true) const;

  /// A copy in device memory with the same strides.
  Tensor to_device(const Tensor& tensor) const;

  /// Whether the module has a kernel for the sample's op and dtypes.
  bool has_kernel(const Sample& sample) const;

  /// Whether the sample's node is launched on the GPU and gives the CPU's results: directly, while it is
  /// being recorded, when it is replayed, and on inputs of odd strides.
  ::testing::AssertionResult matches_cpu(const Sample& sample) const;

  /// The first output of the sample's node on the GPU.
  Tensor run(const Sample& sample) const;

  std::shared_ptr<Gpu> gpu_;
};

/// For what only the emulator can arrange or see. It skips its tests on a GPU.
class OnEmulator : public OnGpu {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// A function of the emulator's, as the embedder would call CUDA's.
  template <class Function>
  static Function* function(const char* name) {
    return reinterpret_cast<Function*>(find_function(name));
  }

  emulator::Controls* controls_ = nullptr;

 private:
  static void* find_function(const char* name);
};

/// The ops of the kernels that a run launches in this memory, in order, but for copies.
std::vector<std::string> kernels_in(Context& context, Memory memory);

/// The sample's node, named "tested", with each of its inputs an input of the graph.
Graph graph_of(const Sample& sample);

}  // namespace weft::testing
