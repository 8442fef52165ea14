#include "ops/signal/stockham.h"

#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

// Some bins of each line, against their definition.
template <class Real>
void check_stockham(Random& random, int64_t n, int64_t count, bool inverse, double tolerance) {
  const Tensor x = random.tensor(kDTypeOf<Complex<Real>>, {count, n});
  const Tensor y = Tensor::allocate(x.dtype(), x.shape());
  plan_stockham(kDTypeOf<Real>, inverse, n, count)->execute(x.bytes(), y.bytes());
  for (int trial = 0; trial < (n > 1000 ? 2 : 12); ++trial) {
    const int64_t start = (trial == 0 ? count - 1 : random.integer(0, count - 1)) * n;
    const int64_t bin = trial == 0 ? n - 1 : random.integer(0, n - 1);
    Complex128 sum = 0;
    for (int64_t i = 0; i < n; ++i) {
      const Complex<Real> z = x.data<Complex<Real>>()[start + i];
      sum = sum + Complex128(z.re, z.im) * root_of_unity(i * bin, n, inverse);
    }
    const Complex<Real> actual = y.data<Complex<Real>>()[start + bin];
    ASSERT_LE(std::hypot(actual.re - sum.re, actual.im - sum.im), tolerance * std::sqrt(n))
        << count << " by " << n;
  }
}

TEST(Stockham, GivesTheDefinitionAtEveryLength) {
  Random random(1);
  for (int64_t n = 1; n <= kLongestPlan; ++n) {
    int64_t rest = n;
    for (int64_t prime = 2; prime <= kLargestStockhamRadix; ++prime) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest > 1 || (n > 1000 && n != 46875 && n != kLongestPlan && random.integer(0, 15) > 0)) continue;
    check_stockham<float>(random, n, n > 1000 ? 1 : random.integer(1, 19), n % 3 == 0, 2e-6);
    check_stockham<double>(random, n, n > 1000 ? 1 : random.integer(1, 9), n % 3 != 0, 1e-13);
  }
}

}  // namespace
}  // namespace weft::testing
