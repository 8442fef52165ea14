#include <algorithm>
#include <cstring>

#include "ops/core/op.h"
#include "ops/index/blocks.h"

namespace weft {
namespace {

Dims matrices(ShapeContext& c) {
  require(c.rank() >= 2, "the input has the shape ", c.shape(), "; expected at least 2 axes");
  return c.shape();
}

void triangle(KernelContext& c) {
  const Tensor& x = c.input();
  const int64_t rows = x.dim(-2);
  const int64_t columns = x.dim(-1);
  const int64_t bytes = element_size(x.dtype());
  const bool upper = c.attrs().get_bool("upper");
  const int64_t diagonal = std::clamp(c.attrs().get_int("diagonal"), -rows, columns);
  c.parallel_ranges(
      x.size() / columns, kBytesPerTask / (columns * bytes), [&](int64_t begin, int64_t end, int) {
        std::memset(c.output().bytes() + begin * columns * bytes, 0, (end - begin) * columns * bytes);
        for (int64_t row = begin, own = begin % rows; row < end; ++row, own = own + 1 < rows ? own + 1 : 0) {
          const int64_t border = std::clamp<int64_t>(own + diagonal + (upper ? 0 : 1), 0, columns);
          const int64_t first = (row * columns + (upper ? border : 0)) * bytes;
          const int64_t kept = (upper ? columns - border : border) * bytes;
          if (kept > 0) std::memcpy(c.output().bytes() + first, x.bytes() + first, kept);
        }
      });
}

}  // namespace

WEFT_DECLARE_OP(triangle) {
  op.doc(
        "Keeps what is on and above a `diagonal` of each matrix, or on and below it if `upper` is false, and "
        "zeroes the rest. Diagonal 0 is the main one; positive ones lie above it.")
      .types(kT, kAllTypes)
      .input("x", kT)
      .output("y", kT)
      .attr("upper", true)
      .attr("diagonal", 0)
      .shape(matrices)
      .cpu(triangle);
}

}  // namespace weft
