#include "ops/simd/activation.h"

#include "ops/simd/math/elementwise.h"
#include "os/fork.h"

namespace weft::simd {

void Activation::apply(float* x, int64_t rows, int64_t columns, int64_t stride) const {
  if (clips()) {
    const ElementLoop& clip = made_once([] { return vector_loop("clip"); });
    std::array bounds{low, high};
    const auto bytes = [](float* data) { return reinterpret_cast<std::byte*>(data); };
    const int64_t row_bytes = stride * int64_t{sizeof(float)};
    clip({columns,
          {bytes(x), bytes(x), bytes(bounds.data()), bytes(&bounds[1])},
          {1, 1},
          rows,
          {row_bytes, row_bytes}});
  }
  run_program(x, rows, columns, stride);
}

}  // namespace weft::simd
