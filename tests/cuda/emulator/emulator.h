// A stand-in for the CUDA runtime and NVIDIA's libraries, against which the whole CUDA module is built a
// second time by the C++ compiler. It checks what Weft asks of them, and proves nothing about what they do.
#pragma once

#include <cuda_runtime_api.h>
#include <library_types.h>

#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include "ops/core/tensor/scalars.h"
#include "tests/cuda/emulator/controls.h"

namespace weft::emulator {

/// Ends the process, saying which rule of CUDA's was broken, unless `holds`.
void expect(bool holds, const char* rule);

inline Controls& controls() { return *weft_emulator_controls(); }

/// Guards all of the emulator's state.
std::unique_lock<std::recursive_mutex> lock();

/// The work is done only when the host waits for it, and only then can device memory be touched.
using Work = std::function<void()>;
cudaError_t enqueue(cudaStream_t stream, Work work);

/// Expects all these bytes to lie in one allocation on the device.
void expect_on_device(const void* data, int64_t bytes, int64_t alignment = 1);
bool is_pinned(const void* data);
/// Lets this process touch the device's memory, or has it crash if it does.
void expose_device_memory(bool exposed);

/// What every library's handle is.
struct Handle {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

template <class Opaque>
Handle& handle_of(Opaque* opaque) {
  return *reinterpret_cast<Handle*>(opaque);
}

/// It waits for the whole device, as the libraries do.
template <class Opaque>
void destroy_handle(Opaque* opaque) {
  ++controls().destroyed_handles;
  cudaDeviceSynchronize();
  delete &handle_of(opaque);
}

/// Expects that no capture is under way on this thread.
void expect_not_capturing();

/// Device elements of any float or complex type.
struct Elements {
  const void* data;
  cudaDataType type;

  int64_t element_bytes() const;
  bool is_complex() const { return type == CUDA_C_32F || type == CUDA_C_64F; }
  void expect_count(int64_t count) const { expect_on_device(data, count * element_bytes(), element_bytes()); }
  Elements from(int64_t index) const {
    return {static_cast<const char*>(data) + index * element_bytes(), type};
  }
  Complex128 get(int64_t index) const;
  void set(int64_t index, Complex128 value) const;
  /// Both parts of complex elements, and else the one. TF32 keeps ten bits of a float32's mantissa.
  std::vector<double> parts(int64_t count, bool as_tf32 = false) const;
};

/// An alpha or a beta that goes with elements of this type.
Complex128 coefficient(const void* address, cudaDataType type);

}  // namespace weft::emulator
