#include "ops/signal/interp.h"

#include "ops/core/op.h"

namespace weft {
namespace {

template <class T>
void interp(KernelContext& c) {
  const T* points = c.input(1).data<T>();
  const int64_t count = c.input(1).size();
  for (int64_t i = 1; i < count; ++i) {
    require(points[i - 1] <= points[i], "'points' must ascend, but entry ", i, " is ", double{points[i]},
            " after ", double{points[i - 1]});
  }
  c.parallel_ranges(c.output().size(), 4096, [&](int64_t begin, int64_t end, int /*worker*/) {
    for (int64_t i = begin; i < end; ++i) {
      c.output().data<T>()[i] = interpolate(c.input().data<T>()[i], points, c.input(2).data<T>(), count);
    }
  });
}

BUILD_SINGLE_TEMPLATE(template void interp, (KernelContext&), WEFT_REAL_TYPES);

}  // namespace

WEFT_DECLARE_OP(interp) {
  op.doc(
        "Reads a table at each x, along straight lines between its ascending `points`. Beyond either end it "
        "keeps the value there.")
      .types(kT, kFloatTypes)
      .input("x", kT)
      .input("points", kT)
      .input("values", kT)
      .output("y", kT)
      .shape([](ShapeContext& c) {
        const Dim count = unify(c.shape_of_rank(2, 1)[0], c.shape_of_rank(1, 1)[0], "the length of 'values'");
        require(count != 0, "the table is empty; expected at least one point");
        return c.shape();
      })
      .widens_halves()
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), interp, (c), WEFT_REAL_TYPES); });
}

}  // namespace weft
