#include "runtime/device/open_gpu.h"

#include <charconv>

#include "os/fork.h"
#include "os/paths.h"
#include "os/process.h"
#include "os/shared_library.h"

namespace weft {
namespace {

constexpr std::string_view kModuleFile = "libweft_cuda.so";

const char* chosen_module() { return trusted_variable("WEFT_CUDA_MODULE"); }

std::string find_module() {
  if (const char* chosen = chosen_module()) return chosen;
  const std::string binary = own_binary();
  const std::string folder = binary.empty() ? "/nonexistent" : folder_of(binary);
  for (const char* place : {"/", "/lib/", "/../" WEFT_LIBRARY_FOLDER "/", "/../lib/"}) {
    std::string path = str(folder, place, kModuleFile);
    if (file_kind(path) != FileKind::kAbsent) return path;
  }
  fail(ErrorCode::kDevice, "the CUDA module, ", kModuleFile, ", is not in ", printable(folder),
       ", its lib or ../lib; build Weft with WEFT_CUDA=ON, where nvcc 13 and cuDNN 9 are installed");
}

// Spares a machine with no GPU the time that the module takes to load.
const CudaModule& module_with_driver() {
  if (chosen_module() != nullptr) return cuda_module();
  SharedLibrary driver("libcuda.so.1");
  driver.keep();
  if (!driver) {
    const std::string cause = SharedLibrary::last_failure();
    fail(ErrorCode::kDevice, "the CUDA module is ", printable(find_module()),
         ", but no NVIDIA driver is installed (", cause,
         "); install one for CUDA 13, or use the device 'cpu'");
  }
  return cuda_module();
}

}  // namespace

int parse_gpu_name(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda:";
  if (name == "cuda") return 0;
  if (name.starts_with(kPrefix)) {
    int ordinal = -1;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + kPrefix.size(), end, ordinal).ptr == end && ordinal >= 0)
      return ordinal;
  }
  fail("the device is ", quote(name), "; expected 'cpu', 'cuda', 'cuda:N' or 'auto'");
}

// It is never unloaded: CUDA's libraries do not survive that.
const CudaModule& load_cuda_module(const std::string& path) {
  SharedLibrary library(path.c_str());
  library.keep();
  if (!library) fail(ErrorCode::kDevice, "the CUDA module cannot be loaded: ", SharedLibrary::last_failure());
  const auto entry = library.find<decltype(&weft_cuda_module_for)>("weft_cuda_module_for");
  const CudaModule* module = entry != nullptr ? entry(module_interface_digest()) : nullptr;
  if (module == nullptr)
    fail(ErrorCode::kDevice, printable(path),
         " is not the CUDA module of this build of Weft; install the two together");
  return *module;
}

const CudaModule& cuda_module() {
  return *made_once([] { return &load_cuda_module(find_module()); });
}

std::shared_ptr<Gpu> open_gpu(int ordinal, const GpuOptions& options) {
  return module_with_driver().open_gpu(ordinal, options);
}

std::vector<GpuInfo> list_gpus() { return module_with_driver().list_gpus(); }

std::vector<std::string_view> cuda_op_names() {
  try {
    return cuda_module().op_names();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace weft
