// The second method of Wu, Lin and Weng, "Probability estimates for multi-class classification by pairwise
// coupling" (2004): minimise pᵀQp over the p that sum to 1, one coordinate at a time.
#pragma once

#include <cmath>
#include <cstdint>

#include "ops/core/tensor/scalars.h"

namespace weft {

/// For `k` classes. `q` is scratch of k · (k + 1) numbers.
template <class AfterSweep>
WEFT_HOST_DEVICE void couple_row(const float* wins, int64_t k, double* q, float* probabilities,
                                 const AfterSweep& after_sweep) {
  // libsvm stops here, well short of convergence, and its models are expected to give what it gives.
  constexpr int kMostSweeps = 100;
  const double tolerance = 0.005 / static_cast<double>(k);
  double* p = q + k * k;
  for (int64_t i = 0; i < k; ++i) {
    q[i * k + i] = 0;
    p[i] = 1 / static_cast<double>(k);
  }
  for (int64_t i = 0; i < k; ++i) {
    for (int64_t j = i + 1; j < k; ++j) {
      const double win = *wins++;
      q[i * k + i] += (1 - win) * (1 - win);
      q[j * k + j] += win * win;
      q[i * k + j] = q[j * k + i] = -win * (1 - win);
    }
  }
  const auto gradient = [&](int64_t i) {
    double sum = 0;
    for (int64_t j = 0; j < k; ++j) sum += p[j] * q[i * k + j];
    return sum;
  };
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    double objective = 0;
    for (int64_t i = 0; i < k; ++i) objective += p[i] * gradient(i);
    double error = 0;
    for (int64_t i = 0; i < k; ++i) error = std::fmax(error, std::fabs(gradient(i) - objective));
    if (error < tolerance) break;
    for (int64_t i = 0; i < k; ++i) {
      const double slope = gradient(i);
      const double step = (objective - slope) / q[i * k + i];
      objective = (objective + step * (2 * slope + step * q[i * k + i])) / ((1 + step) * (1 + step));
      p[i] += step;
      for (int64_t j = 0; j < k; ++j) p[j] /= 1 + step;
    }
    after_sweep();
  }
  for (int64_t i = 0; i < k; ++i) probabilities[i] = static_cast<float>(p[i]);
}

}  // namespace weft
