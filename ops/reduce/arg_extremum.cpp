#include <algorithm>
#include <array>

#include "ops/core/op.h"
#include "ops/elementwise/type_lists.h"
#include "ops/reduce/fold_loops.h"
#include "ops/reduce/lines.h"
#include "ops/reduce/reducers.h"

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
  /// Finding the value and then its place is quicker than tracking both.
  template <class T>
  static int64_t along_line(const T* x, int64_t length, bool last) {
    T best = x[0];
    Stretches::Range found{0, 1};
    for (const Stretches::Range piece : Stretches(length)) {
      const T own = vectorized([=] {
        return fold_line<reducer::Extremum<T, kLargest>>(x + piece.begin, piece.end - piece.begin);
      });
      if (piece.begin > 0 && !reducer::displaces<kLargest>(own, best, last)) continue;
      best = own;
      found = piece;
    }
    return vectorized([=]() mutable {
      constexpr int64_t kStep = 32;
      const auto is_best = [=](T element) { return (element == best) | is_nan(element); };
      for (; found.end - found.begin > kStep; (last ? found.end -= kStep : found.begin += kStep)) {
        const T* part = x + (last ? found.end - kStep : found.begin);
        std::conditional_t<sizeof(T) < 4, uint8_t, uint32_t> matches = 0;
        WEFT_LANES_GATHERING(| : matches) for (int64_t i = 0; i < kStep; ++i) matches |= is_best(part[i]);
        if (matches != 0) break;
      }
      int64_t position = last ? found.end - 1 : found.begin;
      while (!is_best(x[position])) position += last ? -1 : 1;
      return position;
    });
  }

  template <class T>
  static void across_lines(const Lines& lines, int64_t length, bool last) {
    std::array<T, Lines::kMost> bests;
    std::array<int32_t, Lines::kMost> steps;  // From the start of a stretch, or -1.
    std::copy_n(lines.input<T>(), lines.count, bests.data());
    for (const Stretches::Range piece : Stretches(length, lines.count)) {
      vectorized(
          [=, best = bests.data(), step = steps.data(), count = lines.count, y = lines.output<int64_t>()] {
            const int32_t ties = last ? 1 : 0;
            std::fill_n(step, count, piece.begin == 0 ? 0 : -1);
            for (int64_t position = std::max<int64_t>(piece.begin, 1); position < piece.end; ++position) {
              const T* x = lines.input<T>() + position * lines.stride;
              const auto now = static_cast<int32_t>(position - piece.begin);
              WEFT_LANES for (int64_t i = 0; i < count; ++i) {
                const int32_t wins = (kLargest ? x[i] > best[i] : x[i] < best[i]) |
                                     (int32_t{is_nan(x[i])} & int32_t{!is_nan(best[i])}) |
                                     (ties & ((x[i] == best[i]) | is_nan(x[i])));
                step[i] = wins != 0 ? now : step[i];
                best[i] = kLargest ? larger(best[i], x[i]) : smaller(best[i], x[i]);
              }
            }
            WEFT_LANES for (int64_t i = 0; i < count; ++i) y[i] = step[i] < 0 ? y[i] : piece.begin + step[i];
          });
    }
  }

  template <class Element>
  static void run(KernelContext& c) {
    using T = Stored<Element>;
    const AxisSplit split(c.input().shape(), c.axis());
    const bool last = c.attrs().get_bool("last");
    for_each_line(c, split, c.input(), c.outputs(),
                  {[&](const Lines& lines) { across_lines<T>(lines, split.length, last); },
                   [&](const Lines& lines) {
                     for (int64_t i = 0; i < lines.count; ++i)
                       lines.output<int64_t>()[i] =
                           along_line(lines.input<T>() + i * split.length, split.length, last);
                   },
                   64});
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
