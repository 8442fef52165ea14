#include <algorithm>
#include <array>

#include "ops/core/loops/vectorized.h"
#include "ops/core/op.h"
#include "ops/elementwise/type_lists.h"
#include "ops/reduce/lines.h"
#include "ops/reduce/reducers.h"

namespace weft {
namespace {

Dims scanned_shape(ShapeContext& c) {
  if (!c.attrs().at("axis").fed()) c.axis();  // Checks its range.
  return c.shape();
}

template <template <class> class ReducerOf>
struct Scan {
  template <class T>
  static void run(KernelContext& c) {
    using Reducer = ReducerOf<T>;
    const AxisSplit split(c.input().shape(), c.axis());
    const bool exclusive = c.attrs().get_bool("exclusive");
    const bool reverse = c.attrs().get_bool("reverse");
    using State = typename Reducer::State;
    const int64_t length = split.length;
    const auto advance = [](auto leaves_out, State before, T x, T& y) {
      const State after = Reducer::combine(before, Reducer::lift(x));
      y = Reducer::finish(leaves_out ? before : after, 0);
      return after;
    };
    const auto side_by_side = [&](const Lines& lines) {
      std::array<State, Lines::kMost> running;
      std::fill_n(running.data(), lines.count, Reducer::identity());
      for (const Stretches::Range piece : Stretches(length, lines.count)) {
        vectorized([=, states = running.data(), count = lines.count] {
          for (int64_t step = piece.begin; step < piece.end; ++step) {
            const int64_t offset = (reverse ? length - 1 - step : step) * lines.stride;
            const T* x = lines.input<T>() + offset;
            T* y = lines.output<T>() + offset;
            if (exclusive) {
              WEFT_LANES for (int64_t i = 0; i < count; ++i) states[i] =
                  advance(std::true_type(), states[i], x[i], y[i]);
            } else {
              WEFT_LANES for (int64_t i = 0; i < count; ++i) states[i] =
                  advance(std::false_type(), states[i], x[i], y[i]);
            }
          }
        });
      }
    };
    const auto end_to_end = [&](const Lines& lines) {
      const int64_t step = reverse ? -1 : 1;
      for (int64_t start = reverse ? length - 1 : 0; start < lines.count * length; start += length) {
        State state = Reducer::identity();
        for (const Stretches::Range piece : Stretches(length)) {
          state = with_baseline([=, x = lines.input<T>() + start, y = lines.output<T>() + start] {
            State own = state;
            for (int64_t i = piece.begin; i < piece.end; ++i)
              own = advance(exclusive, own, x[i * step], y[i * step]);
            return own;
          });
        }
      }
    };
    // Each step along a line waits for the last, so even fairly long ones gain by being transposed.
    for_each_line(c, split, c.input(), c.outputs(),
                  {side_by_side, end_to_end, 1024, /*gathers_long_lines=*/false});
  }
};

template <template <class> class ReducerOf>
void declare_scan(OpBuilder& op, std::string_view result) {
  op.doc(str("The running ", result,
             " along `axis`, from its end if `reverse`. With `exclusive`, each leaves out its own element."))
      .types(kT, kNumericTypes)
      .input("x", kT)
      .output("y", kT)
      .attr("axis", 0)
      .attr("exclusive", false)
      .attr("reverse", false)
      .shape(scanned_shape)
      .widens_halves()
      .in_place()
      .axis_flow([](const ShapeContext& c, int axis) { return AxisFlow{axis, axis != c.axis()}; })
      .cpu([](KernelContext& c) {
        BUILD_SINGLE_SELECTOR(c.dtype(), Scan<ReducerOf>::template run, (c), WEFT_ARITHMETIC_TYPES);
      });
}

}  // namespace

WEFT_DECLARE_OP(cumSum) { declare_scan<reducer::Sum>(op, "sum"); }
WEFT_DECLARE_OP(cumProd) { declare_scan<reducer::Prod>(op, "product"); }

}  // namespace weft
