#include "ops/cuda/copy.h"
#include "ops/cuda/elements.cuh"
#include "ops/cuda/map.cuh"

namespace weft::cuda {
namespace {

template <class Carried>
void convert_through(const Queue& queue, const Tensor& from, const Tensor& to, Narrowing narrowing) {
  const StridedLayout layout = simplify_layout(std::array{&to, &from});
  const Reader<Carried> x(from);
  const Writer y{to.bytes(), to.dtype(), narrowing};
  launch(queue, to.size(), [=] WEFT_DEVICE(int64_t index) {
    const PerOperand at = layout.locate(index);
    y.set(at[0], x.template as<Carried>(at[1]));
  });
}

template <class From>
void convert_from(const Queue& queue, const Tensor& from, const Tensor& to, Narrowing narrowing) {
  convert_through<Carrier<From>>(queue, from, to, narrowing);
}

struct SameFloat {
  WEFT_HOST_DEVICE float operator()(float x) const { return x; }
};

// Mixed precision makes these the casts that count, so they get vectors.
template <class Half>
void convert_halves(const Queue& queue, const Tensor& from, const Tensor& to) {
  if (to.dtype() == DType::kFloat32) {
    map<float, Half>(queue, SameFloat(), to, from);
  } else {
    map<Half, float>(queue, SameFloat(), to, from);
  }
}

}  // namespace

void convert(const Queue& queue, const Tensor& from, const Tensor& to, Narrowing narrowing) {
  if (from.dtype() == to.dtype()) return copy(queue, from, to);
  const DType other = from.dtype() == DType::kFloat32 ? to.dtype() : from.dtype();
  if (kHalfTypes.contains(other) && (from.dtype() == DType::kFloat32 || to.dtype() == DType::kFloat32)) {
    BUILD_SINGLE_SELECTOR(other, convert_halves, (queue, from, to), WEFT_HALF_TYPES);
  } else {
    BUILD_SINGLE_SELECTOR(from.dtype(), convert_from, (queue, from, to, narrowing), WEFT_EVERY_TYPE);
  }
}

void fill_packed(KernelContext& c, const Tensor& output, FunctionRef<void(const Tensor&)> fill) {
  if (!kSubByteTypes.contains(output.dtype())) return fill(output);
  const int64_t count = output.size();
  auto* spread = c.scratch<uint8_t>(count);
  fill(Tensor(output.dtype(), output.shape(), spread));
  const int bits = element_bits(output.dtype());
  auto* packed = output.data<uint8_t>();
  launch(queue_of(c), output.byte_size(), [=] WEFT_DEVICE(int64_t byte) {
    unsigned joined = 0;
    for (int64_t i = byte * 8 / bits; i < std::min(count, (byte + 1) * 8 / bits); ++i)
      joined |= spread[i] << (i * bits % 8);
    packed[byte] = static_cast<uint8_t>(joined);
  });
}

}  // namespace weft::cuda
