#pragma once

#include "runtime/device/gpu.h"

namespace weft::cuda {

/// Gpu::record, as a CUDA Graph.
std::unique_ptr<Recording> record_graph(int device, std::span<GpuStream* const> streams, int parts,
                                        FunctionRef<void(int part)> submit);

}  // namespace weft::cuda
