// One GPU, its driver, and the loader of NVIDIA's libraries.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/cuda/emulator/emulator.h"

namespace weft::emulator {

void expect(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "the CUDA emulator expected: %s\n", rule);
  std::abort();
}

// The emulator's state is never destroyed, since tensors may be freed late in the exit of a process.
std::unique_lock<std::recursive_mutex> lock() {
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

}  // namespace weft::emulator

using namespace weft::emulator;

Controls* weft_emulator_controls() {
  static auto* const instance = new Controls;
  return instance;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's --wrap has these
// names
extern "C" void* __real_dlopen(const char* file, int flags);

// The emulator stands in for each library. What it lacks is found in the real one, which it links.
extern "C" void* __wrap_dlopen(const char* file, int flags) {
  const std::string_view name = file;
  if (!name.starts_with("libcu")) return __real_dlopen(file, flags);
  const std::string library(name.substr(0, name.find('.')));
  const auto held = lock();
  if (library == controls().missing_library) return __real_dlopen("/nonexistent/library", flags);
  controls().loaded_libraries.insert(library);
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&weft_emulator_controls), &own);
  return __real_dlopen(own.dli_fname, flags);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "an emulated error"; }
cudaError_t cudaInitDevice(int /*device*/, unsigned /*device_flags*/, unsigned /*flags*/) {
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (controls().driver == Controls::Driver::kTooOld) return cudaErrorInsufficientDriver;
  if (controls().driver == Controls::Driver::kWithoutGpu) return cudaErrorNoDevice;
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {.name = "Emulator (not a GPU)",
                 .totalGlobalMem = static_cast<size_t>(controls().largest_allocation),
                 .major = controls().architecture / 10,
                 .minor = controls().architecture % 10};
  return cudaSuccess;
}
