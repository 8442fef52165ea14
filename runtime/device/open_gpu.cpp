#include "runtime/device/open_gpu.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>

#include "ops/core/fork.h"

namespace weft {
namespace {

constexpr std::string_view kModuleFile = "libweft_cuda.so";

const char* chosen_module() { return secure_getenv("WEFT_CUDA_MODULE"); }

// NOLINTNEXTLINE(concurrency-mt-unsafe): it is per thread
std::string loader_error() { return printable(dlerror()); }

// The folder of the library or executable that this code was linked into.
std::string own_folder() {
  Dl_info info{};
  link_map* object = nullptr;
  const bool in_library =
      dladdr1(kModuleFile.data(), &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0 &&
      object->l_name[0] != '\0';
  std::array<char, PATH_MAX> path{};
  if (realpath(in_library ? object->l_name : "/proc/self/exe", path.data()) == nullptr) return "/nonexistent";
  const std::string_view file = path.data();
  return std::string(file.substr(0, file.rfind('/')));
}

std::string find_module() {
  if (const char* chosen = chosen_module()) return chosen;
  const std::string folder = own_folder();
  for (const char* place : {"/", "/lib/", "/../" WEFT_LIBRARY_FOLDER "/", "/../lib/"}) {
    std::string path = str(folder, place, kModuleFile);
    if (access(path.c_str(), F_OK) == 0) return path;
  }
  fail(ErrorCode::kDevice, "the CUDA module, ", kModuleFile, ", is not in ", printable(folder),
       ", its lib or ../lib; build Weft with WEFT_CUDA=ON, where nvcc 13 and cuDNN 9 are installed");
}

// Spares a machine with no GPU the time that the module takes to load.
const CudaModule& module_with_driver() {
  if (chosen_module() == nullptr && dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr) {
    const std::string cause = loader_error();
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
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorCode::kDevice, "the CUDA module cannot be loaded: ", loader_error());
  const auto entry =
      reinterpret_cast<decltype(&weft_cuda_module_for)>(dlsym(library, "weft_cuda_module_for"));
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
