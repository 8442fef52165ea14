#include "ops/blas/sgemm.h"

#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

simd::MatrixView view_of(const Tensor& matrix) {
  return {matrix.data<float>(), matrix.stride(0), matrix.stride(1)};
}

/// 2·a·b + 3·c, in double precision.
Tensor naive_gemm(const Tensor& a, const Tensor& b, const Tensor& c) {
  const Floats left = to_floats(a);
  const Floats right = to_floats(b);
  Floats result = to_floats(c);
  const int64_t k = a.dim(1);
  const int64_t n = b.dim(1);
  for (int64_t at = 0; at < c.size(); ++at) {
    result[at] *= 3;
    for (int64_t i = 0; i < k; ++i) result[at] += 2 * left[at / n * k + i] * right[i * n + at % n];
  }
  return f32(c.shape(), result);
}

/// The same, accumulated in a copy of c. Without workers, by sgemm_serial.
Tensor tuned_gemm(const Tensor& a, const Tensor& b, const Tensor& c, bool packed, Workers* workers) {
  const Tensor result = clone(c);
  auto* out = result.data<float>();
  Sgemm problem{a.dim(0), b.dim(1), a.dim(1), view_of(a), view_of(b), nullptr, out, b.dim(1)};
  problem.epilogue = {.alpha = 2, .residual = out, .residual_stride = problem.n, .beta = 3};
  std::vector<float> panels(simd::packed_size(problem.k, problem.n));
  simd::pack_panels(problem.b, problem.k, problem.n, panels.data());
  if (packed) problem.packed_b = panels.data();
  if (workers == nullptr) {
    std::vector<float> scratch(sgemm_serial_scratch(problem));
    sgemm_serial(problem, scratch.data());
    return result;
  }
  HostServices services(workers);
  NodeState state;
  const OpDef op;
  const Attributes attrs;
  KernelContext context(op, attrs, {}, {}, services, state);
  sgemm(context, problem);
  return result;
}

TEST(Sgemm, MatchesTheNaiveProductInEveryLayoutAtAnyThreadCount) {
  Random random(1);
  const auto matrix = [&](int64_t rows, int64_t columns, int layout) {
    if (layout == 0) return random.floats({rows, columns});
    if (layout == 1) return random.floats({columns, rows}).permuted({1, 0});
    return scrambled(random.floats({rows, columns}), random);
  };
  for (const Shape& sizes : {Shape{0, 3, 2},
                             {3, 0, 2},
                             {3, 5, 0},
                             {1, 1, 1},
                             {1, 333, 150},
                             {2, 90, 301},
                             {301, 1, 150},
                             {7, 70, 1100},
                             {290, 37, 41},
                             {25, 131, 60}}) {
    for (int layouts = 0; layouts < 9; ++layouts) {
      SCOPED_TRACE(str("m, n, k = ", sizes, ", layouts ", layouts));
      const Tensor a = matrix(sizes[0], sizes[2], layouts / 3);
      const Tensor b = matrix(sizes[2], sizes[1], layouts % 3);
      const Tensor c = random.floats({sizes[0], sizes[1]});
      const Tensor expected = naive_gemm(a, b, c);
      for (const bool packed : {false, true}) {
        const Tensor serial = tuned_gemm(a, b, c, packed, nullptr);
        EXPECT_TRUE(close(serial, expected));
        EXPECT_TRUE(identical(tuned_gemm(a, b, c, packed, several_threads()), serial));
      }
    }
  }
}

}  // namespace
}  // namespace weft::testing
