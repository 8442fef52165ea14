#include <bit>

#include "tests/cuda/emulator/emulator.h"

namespace weft::emulator {
namespace {

template <class Visit>
auto with_pointer(const Elements& elements, const Visit& visit) {
  void* data = const_cast<void*>(elements.data);
  switch (elements.type) {
    case CUDA_R_16F: return visit(static_cast<Float16*>(data));
    case CUDA_R_16BF: return visit(static_cast<BFloat16*>(data));
    case CUDA_R_32F: return visit(static_cast<float*>(data));
    case CUDA_R_64F: return visit(static_cast<double*>(data));
    case CUDA_C_32F: return visit(static_cast<Complex64*>(data));
    default:
      expect(elements.type == CUDA_C_64F, "a known data type");
      return visit(static_cast<Complex128*>(data));
  }
}

}  // namespace

int64_t Elements::element_bytes() const {
  return with_pointer(*this, []<class T>(T*) { return int64_t{sizeof(T)}; });
}

Complex128 Elements::get(int64_t index) const {
  return with_pointer(*this, [&]<class T>(T* elements) -> Complex128 {
    if constexpr (kIsComplex<T>) {
      return {elements[index].re, elements[index].im};
    } else {
      return static_cast<Widened<T>>(elements[index]);
    }
  });
}

void Elements::set(int64_t index, Complex128 value) const {
  with_pointer(*this, [&]<class T>(T* elements) {
    if constexpr (kIsComplex<T>) {
      elements[index] = {static_cast<RealOf<T>>(value.re), static_cast<RealOf<T>>(value.im)};
    } else {
      elements[index] = static_cast<T>(static_cast<Widened<T>>(value.re));
    }
  });
}

std::vector<double> Elements::parts(int64_t count, bool as_tf32) const {
  std::vector<double> result;
  for (int64_t i = 0; i < count; ++i) {
    const Complex128 value = get(i);
    result.push_back(value.re);
    if (is_complex()) result.push_back(value.im);
  }
  if (as_tf32 && (type == CUDA_R_32F || type == CUDA_C_32F)) {
    for (double& part : result)
      part = std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(part)) & ~0x1fffU);
  }
  return result;
}

Complex128 coefficient(const void* address, cudaDataType type) {
  return Elements{address, type == CUDA_R_16F || type == CUDA_R_16BF ? CUDA_R_32F : type}.get(0);
}

}  // namespace weft::emulator
