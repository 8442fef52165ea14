// The CUDA back end is a module, loaded by the first of these calls that needs it. The core links no CUDA.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device/cuda_module.h"

namespace weft {

/// The N of "cuda:N", and 0 for "cuda". Fails on any other name.
int parse_gpu_name(std::string_view name);

/// These two fail with kDevice, saying why, if there is no module, no driver or no such GPU.
std::shared_ptr<Gpu> open_gpu(int ordinal, const GpuOptions& options);
std::vector<GpuInfo> list_gpus();

/// The module itself, which loads without a driver or a GPU. It is the file that WEFT_CUDA_MODULE names, or
/// else libweft_cuda.so beside Weft's library or executable, or in lib or ../lib from there. Fails with
/// kDevice.
const CudaModule& cuda_module();

/// The module in this file.
const CudaModule& load_cuda_module(const std::string& path);

/// The ops that have a CUDA kernel, or none if the module cannot be loaded.
std::vector<std::string_view> cuda_op_names();

}  // namespace weft
