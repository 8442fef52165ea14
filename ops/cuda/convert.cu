#include "ops/cuda/copy.h"
#include "ops/cuda/map.cuh"
#include "ops/elementwise/convert.h"

namespace weft::cuda {
namespace {

// A kernel for each pair of types would be 225. This one branches on the output's, as all its threads do
// alike.
template <class From>
struct Convert {
  WEFT_HOST_DEVICE void operator()(int64_t index) const {
    const PerOperand at = layout.locate(index);
    const auto value = weft::convert<Carrier<From>>(widen(from[at[1]]));
#define WEFT_STORE_AS(To, ...) \
  case kDTypeOf<To>: static_cast<To*>(to)[at[0]] = weft::convert<To>(value); break;
    switch (dtype) {
      WEFT_ALL_TYPES(WEFT_STORE_AS, )
      default: break;
    }
#undef WEFT_STORE_AS
  }

  StridedLayout layout;
  const From* from;
  void* to;
  DType dtype;
};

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

template <class From>
void convert_from(const Queue& queue, const Tensor& from, const Tensor& to) {
  launch(queue, to.size(),
         Convert<From>{simplify_layout(std::array{&to, &from}), from.data<From>(), to.bytes(), to.dtype()});
}

BUILD_SINGLE_TEMPLATE(template void convert_from, (const Queue&, const Tensor&, const Tensor&),
                      WEFT_ALL_TYPES);

}  // namespace

void convert(const Queue& queue, const Tensor& from, const Tensor& to) {
  if (from.dtype() == to.dtype()) return copy(queue, from, to);
  const DType other = from.dtype() == DType::kFloat32 ? to.dtype() : from.dtype();
  if (kHalfTypes.contains(other) && (from.dtype() == DType::kFloat32 || to.dtype() == DType::kFloat32)) {
    BUILD_SINGLE_SELECTOR(other, convert_halves, (queue, from, to), WEFT_HALF_TYPES);
  } else {
    BUILD_SINGLE_SELECTOR(from.dtype(), convert_from, (queue, from, to), WEFT_ALL_TYPES);
  }
}

}  // namespace weft::cuda
