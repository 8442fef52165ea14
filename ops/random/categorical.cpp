#include <algorithm>

#include "ops/core/op.h"
#include "ops/random/request.h"

namespace weft {
namespace {

// The running sums of the row's unnormalised probabilities.
template <class T>
void accumulate(const T* logits, int64_t classes, int64_t row, double* sums) {
  const double largest = *std::max_element(logits, logits + classes);
  double total = 0;
  for (int64_t i = 0; i < classes; ++i) sums[i] = total += std::exp(logits[i] - largest);
  require(total >= 1, "row ", row, " of 'logits' is no distribution: it holds NaN or +inf, or only -inf");
}

template <class T>
void draw_classes(KernelContext& c) {
  const int64_t classes = c.input().dim(-1);
  const int64_t samples = c.output().dim(-1);
  const RandomStream stream = take_blocks(c, c.output().size());
  auto* scratch = c.scratch<double>(classes * c.threads());
  c.parallel_ranges(
      c.input().size() / classes, 4096 / (classes + samples), [&](int64_t begin, int64_t end, int worker) {
        double* sums = scratch + worker * classes;
        for (int64_t row = begin; row < end; ++row) {
          accumulate(c.input().data<T>() + row * classes, classes, row, sums);
          for (int64_t at = row * samples; at < (row + 1) * samples; ++at) {
            const double target = stream.block(at).fraction<double>(0) * sums[classes - 1];
            c.output().data<int64_t>()[at] = std::upper_bound(sums, sums + classes - 1, target) - sums;
          }
        }
      });
}

BUILD_SINGLE_TEMPLATE(template void draw_classes, (KernelContext&), WEFT_REAL_TYPES);

}  // namespace

WEFT_DECLARE_OP(randomCategorical) {
  op.doc(
        "Draws `samples` class indices, with replacement, from the softmax of each row of logits; "
        "new on each run. A `seed` overrides the Context's.")
      .types(kT, kFloatTypes)
      .input("logits", kT)
      .output("classes", DType::kInt64)
      .attr("samples", 1)
      .optional_attr("seed", AttrType::kInt)
      .shape([](ShapeContext& c) {
        Dims dims = c.shape();
        require(!dims.empty() && dims.back() != 0, "input 'logits' has the shape ", dims,
                "; expected at least one class along its last axis");
        dims.back() = c.attrs().get_int("samples");
        return dims;
      })
      .stateful()
      .widens_halves()
      .cpu([](KernelContext& c) { BUILD_SINGLE_SELECTOR(c.dtype(), draw_classes, (c), WEFT_REAL_TYPES); });
}

}  // namespace weft
