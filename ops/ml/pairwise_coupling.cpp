#include "ops/ml/pairwise_coupling.h"
#include "ops/core/loops/checkpoint.h"
#include "ops/core/op.h"

namespace weft {
namespace {

Dims coupled_shape(ShapeContext& c) {
  const int64_t classes = c.attrs().get_int("classes");
  require(classes >= 2, "classes is ", classes, "; expected at least 2");
  const Dims shape = c.shape_of_rank(0, 2);
  unify(shape, Dims{shape[0], checked_mul(classes, classes - 1) / 2}, "the shape of the wins");
  return {shape[0], classes};
}

void couple(KernelContext& c) {
  const int64_t k = c.output().dim(1);
  auto* scratch = c.scratch<double>(c.threads() * k * (k + 1));
  c.parallel_ranges(c.output().dim(0), 64, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t row = begin; row < end; ++row) {
      couple_row(c.input().data<float>() + row * c.input().dim(1), k, scratch + worker * k * (k + 1),
                 c.output().data<float>() + row * k, [&] { checkpoint(k * k); });
    }
  });
}

}  // namespace

WEFT_DECLARE_OP(pairwiseCoupling) {
  op.doc(
        "The probability of each of the `classes`, as libsvm finds it. A row of `wins` has, for each i < j, "
        "the probability that i beats j, which lies strictly between 0 and 1.")
      .input("wins", DType::kFloat32)
      .output("probabilities", DType::kFloat32)
      .required_attr("classes", AttrType::kInt)
      .shape(coupled_shape)
      .cpu(couple);
}

}  // namespace weft
