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

/// Of the sources that both sides of the table rely on.
const char* module_interface_digest();

/// C++ types cross this boundary, so both sides must come from the same sources.
struct CudaModule {
  /// These two need no GPU. See Gpu::refusal.
  std::vector<std::string_view> (*op_names)();
  std::string (*refusal)(const Graph& graph, const Node& node);

  std::vector<GpuInfo> (*list_gpus)();
  std::shared_ptr<Gpu> (*open_gpu)(int ordinal, const GpuOptions& options);
};

}  // namespace weft

/// All that the module exports. Null unless `digest` is its own module_interface_digest.
extern "C" [[gnu::visibility("default")]] const weft::CudaModule* weft_cuda_module_for(const char* digest);
