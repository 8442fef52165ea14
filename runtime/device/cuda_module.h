// The one table through which the core reaches the CUDA module.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device/gpu.h"

namespace weft {

struct GpuOptions {
  bool tf32 = false;
};

struct GpuInfo {
  std::string product;
  int major = 0;  ///< The compute capability.
  int minor = 0;
  int64_t memory_bytes = 0;
  std::string unusable;  ///< Why, if it is.
};

/// C++ types cross this boundary, so both sides must come from the same release of Weft.
struct CudaModule {
  /// Raise it with any change to this table, or to the classes that it leads to.
  static constexpr uint32_t kVersion = 3;
  static constexpr uint64_t kLayout = sizeof(Tensor) ^ sizeof(Node) << 12U ^ sizeof(Value) << 24U ^
                                      sizeof(OpDef) << 36U ^ sizeof(Attribute) << 48U;

  uint32_t version = kVersion;
  uint64_t layout = kLayout;

  /// These two need no GPU. See Gpu::refusal.
  std::vector<std::string_view> (*op_names)();
  std::string (*refusal)(const Graph& graph, const Node& node);

  std::vector<GpuInfo> (*list_gpus)();
  std::shared_ptr<Gpu> (*open_gpu)(int ordinal, const GpuOptions& options);
};

}  // namespace weft

/// All that the module exports.
extern "C" [[gnu::visibility("default")]] const weft::CudaModule* weft_cuda_module();
