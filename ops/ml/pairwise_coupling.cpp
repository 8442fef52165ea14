// The second method of Wu, Lin and Weng, "Probability estimates for multi-class classification by pairwise
// coupling" (2004): minimise pᵀQp over the p that sum to 1, one coordinate at a time.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/core/checkpoint.h"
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

void couple_row(const float* wins, int64_t k, double* q, float* probabilities) {
  // libsvm stops here, well short of convergence, and its models are expected to give what it gives.
  constexpr int kMostSweeps = 100;
  const double tolerance = 0.005 / static_cast<double>(k);
  double* p = q + k * k;
  std::fill_n(q, k * k, 0.0);
  std::fill_n(p, k, 1 / static_cast<double>(k));
  for (int64_t i = 0; i < k; ++i) {
    for (int64_t j = i + 1; j < k; ++j) {
      const double win = *wins++;
      q[i * k + i] += (1 - win) * (1 - win);
      q[j * k + j] += win * win;
      q[i * k + j] = q[j * k + i] = -win * (1 - win);
    }
  }
  const auto gradient = [&](int64_t i) { return std::inner_product(p, p + k, q + i * k, 0.0); };
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    double objective = 0;
    for (int64_t i = 0; i < k; ++i) objective += p[i] * gradient(i);
    double error = 0;
    for (int64_t i = 0; i < k; ++i) error = std::max(error, std::abs(gradient(i) - objective));
    if (error < tolerance) break;
    for (int64_t i = 0; i < k; ++i) {
      const double slope = gradient(i);
      const double step = (objective - slope) / q[i * k + i];
      objective = (objective + step * (2 * slope + step * q[i * k + i])) / ((1 + step) * (1 + step));
      p[i] += step;
      std::transform(p, p + k, p, [&](double share) { return share / (1 + step); });
    }
    checkpoint(k * k);
  }
  std::transform(p, p + k, probabilities, [](double share) { return static_cast<float>(share); });
}

void couple(KernelContext& c) {
  const int64_t k = c.output().dim(1);
  auto* scratch = c.scratch<double>(c.threads() * k * (k + 1));
  c.parallel_ranges(c.output().dim(0), 64, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t row = begin; row < end; ++row) {
      couple_row(c.input().data<float>() + row * c.input().dim(1), k, scratch + worker * k * (k + 1),
                 c.output().data<float>() + row * k);
    }
  });
}

}  // namespace

WEFT_DECLARE_OP(pairwiseCoupling) {
  op.doc(
        "The probability of each of the `classes`, as libsvm finds it. A row of `wins` has, for each i < j, "
        "the "
        "probability that i beats j, which lies strictly between 0 and 1.")
      .input("wins", DType::kFloat32)
      .output("probabilities", DType::kFloat32)
      .required_attr("classes", AttrType::kInt)
      .shape(coupled_shape)
      .cpu(couple);
}

}  // namespace weft
