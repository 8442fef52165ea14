#include <algorithm>
#include <array>

#include "ops/core/op.h"
#include "ops/elementwise/type_lists.h"
#include "ops/reduce/lines.h"
#include "ops/reduce/reducers.h"
#include "ops/simd/reduce.h"

namespace weft {
namespace {

Dims position_shape(ShapeContext& c) {
  const int axis = c.axis();
  Dims dims = c.shape();
  require(!(dims[axis] == 0), "axis ", axis, " of the shape ", dims,
          " is empty; expected an element to choose");
  dims[axis] = 1;
  if (!c.attrs().get_bool("keepDims")) dims.erase(axis);
  return dims;
}

template <bool kLargest>
struct Search {
  /// Finding the value with vectors and then its place is quicker than tracking both.
  static bool in_long_line(const float* x, int64_t length, bool last, int64_t& position) {
    float best = x[0];
    Stretches::Range found{0, 1};  // Where the best one lies.
    for (const Stretches::Range piece : Stretches(length)) {
      const simd::Columns line{
          .data = x + piece.begin, .rows = piece.end - piece.begin, .columns = 1, .row_stride = 1};
      float own = x[piece.begin];
      if (!(kLargest ? simd::raise_to_columns(line, &own) : simd::lower_to_columns(line, &own)) ||
          is_nan(own))
        return false;
      if (piece.begin > 0 && !reducer::displaces<kLargest>(own, best, last)) continue;
      best = own;
      found = piece;
    }
    position = last ? found.end - 1 : found.begin;
    while (x[position] != best) position += last ? -1 : 1;
    return true;
  }

  template <class T>
  static void run(KernelContext& c) {
    const AxisSplit split(c.input().shape(), c.axis());
    const bool last = c.attrs().get_bool("last");
    for_each_line_group(c, split, [&](int64_t outer, int64_t first, int64_t count) {
      const T* x = c.input().data<T>() + outer * split.length * split.inner + first;
      int64_t* positions = c.output().data<int64_t>() + outer * split.inner + first;
      if constexpr (std::is_same_v<T, float>) {
        if (split.inner == 1 && in_long_line(x, split.length, last, *positions)) return;
      }
      std::array<T, kMostLines> best;
      std::copy_n(x, count, best.data());
      std::fill_n(positions, count, 0);
      WorkMeter meter;
      for (int64_t position = 1; position < split.length; ++position) {
        meter.add(count);
        x += split.inner;
        for (int64_t line = 0; line < count; ++line) {
          if (!reducer::displaces<kLargest>(x[line], best[line], last)) continue;
          best[line] = x[line];
          positions[line] = position;
        }
      }
    });
  }
};

template <bool kLargest>
void declare_search(OpBuilder& op) {
  op.doc(str("The position of the ", kLargest ? "largest" : "smallest",
             " element along `axis`: the first of equals, or the `last`. A NaN beats every number."))
      .types(kT, with_halves(WEFT_TYPE_SET(WEFT_SORTABLE_TYPES)))
      .input("x", kT)
      .output("positions", DType::kInt64)
      .attr("axis", 0)
      .attr("keepDims", false)
      .attr("last", false)
      .shape(position_shape)
      .axis_flow([](const ShapeContext& c, int axis) {
        if (axis == c.axis()) return AxisFlow{};
        return AxisFlow{axis > c.axis() && !c.attrs().get_bool("keepDims") ? axis - 1 : axis, true};
      })
      .widens_halves()
      .cpu([](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(c.dtype(), Search<kLargest>::template run, (c), WEFT_SORTABLE_TYPES);
      });
}

}  // namespace

WEFT_DECLARE_OP(argMax) { declare_search<true>(op); }
WEFT_DECLARE_OP(argMin) { declare_search<false>(op); }

}  // namespace weft
