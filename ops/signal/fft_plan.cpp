#include "ops/signal/fft_plan.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace weft {

int64_t smooth_length(int64_t n) {
  const int64_t limit = checked_mul(std::max<int64_t>(n, 1), 10) / 5;
  int64_t best = limit;
  for (int64_t fives = 1; fives < limit; fives *= 5) {
    for (int64_t odd = fives; odd < limit; odd *= 3) {
      int64_t length = odd;
      while (length < n) length *= 2;
      best = std::min(best, length);
    }
  }
  return best;
}

Complex128 root_of_unity(int64_t k, int64_t n, bool inverse) {
  const double angle = 2 * std::numbers::pi * static_cast<double>(k % n) / static_cast<double>(n);
  return {std::cos(angle), inverse ? std::sin(angle) : -std::sin(angle)};
}

}  // namespace weft
