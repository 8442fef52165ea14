#include "ops/cuda/library.h"

#include <cublas_v2.h>
#include <cudnn.h>
#include <cufft.h>
#include <cusparse.h>

#include <atomic>
#include <cstdlib>
#include "os/shared_library.h"

#define WEFT_SONAME(name, major) "lib" name ".so." WEFT_QUOTED(major)

namespace weft::cuda {
namespace {

std::atomic<bool>& exiting() {
  static constinit std::atomic<bool> value = false;
  return value;
}

[[noreturn]] void fail_for_library(const Library& library, std::string_view problem) {
  fail(ErrorCode::kDevice, library.file, ' ', problem, " (", SharedLibrary::last_failure(),
       "); install it with `pip install -U ", library.package, "`, or add its folder to LD_LIBRARY_PATH");
}

void keep_or_fail(SharedLibrary& opened, const Library& library) {
  if (!opened) fail_for_library(library, "cannot be loaded");
  opened.keep();
}

}  // namespace

const Library kCublas{WEFT_SONAME("cublas", CUBLAS_VER_MAJOR), "nvidia-cublas", 80};
const Library kCudnn{WEFT_SONAME("cudnn", CUDNN_MAJOR), "nvidia-cudnn-cu13", 80};
const Library kCufft{WEFT_SONAME("cufft", CUFFT_VER_MAJOR), "nvidia-cufft"};
const Library kCusparse{WEFT_SONAME("cusparse", CUSPARSE_VER_MAJOR), "nvidia-cusparse"};

// The module's RUNPATH has the folders of the PyPI packages and of the toolkit.
void load(const Library& library) {
  SharedLibrary opened(library.file);
  keep_or_fail(opened, library);
}

void* find_function(const Library& library, const char* name) {
  SharedLibrary opened(library.file);
  keep_or_fail(opened, library);
  void* function = opened.find(name);
  if (function == nullptr) fail_for_library(library, "is too old");
  // Handlers run last to first, so this one comes before those of the library.
  std::atexit([] { exiting() = true; });
  return function;
}

bool is_exiting() { return exiting(); }

}  // namespace weft::cuda
