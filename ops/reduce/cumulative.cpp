#include <algorithm>
#include <array>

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
    const T* x = c.input().data<T>();
    T* y = c.output().data<T>();
    const auto advance = [=](typename Reducer::State& state, int64_t index) {
      const auto before = state;
      state = Reducer::combine(before, Reducer::lift(x[index]));
      y[index] = Reducer::finish(exclusive ? before : state, 0);
    };
    for_each_line_group(c, split, [&](int64_t outer, int64_t first, int64_t count) {
      if (count == 1) {  // Its state can stay in registers.
        const int64_t start = (outer * split.length + (reverse ? split.length - 1 : 0)) * split.inner + first;
        const int64_t stride = reverse ? -split.inner : split.inner;
        auto state = Reducer::identity();
        for_each_index(split.length, [&](int64_t step) { advance(state, start + step * stride); });
        return;
      }
      std::array<typename Reducer::State, kMostLines> states;
      std::fill_n(states.data(), count, Reducer::identity());
      WorkMeter meter;
      for (int64_t step = 0; step < split.length; ++step) {
        meter.add(count);
        const int64_t offset =
            (outer * split.length + (reverse ? split.length - 1 - step : step)) * split.inner + first;
        for (int64_t line = 0; line < count; ++line) advance(states[line], offset + line);
      }
    });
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
