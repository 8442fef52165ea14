#include <atomic>
#include <cmath>
#include <cstdio>
#include <latch>
#include <string>
#include <thread>

#include "ops/blas/gemm_arguments.h"
#include "ops/blas/openblas.h"
#include "tests/support/complex.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

constexpr std::array kDTypes = {DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128};
constexpr std::array kLetters = {"N", "T", "C"};

struct Sizes {
  int64_t m;
  int64_t n;
  int64_t k;
};

Complex128 element(const Complexes& matrix, std::string_view op, Shape size, int64_t row, int64_t column) {
  if (op == "N") return matrix[row * size[1] + column];
  const Complex128 value = matrix[column * size[0] + row];
  return op == "C" ? conj(value) : value;
}

Tensor naive_gemm(const Tensor& a, const Tensor& b, const Tensor& c, const Attributes& attrs, Sizes s) {
  const Complexes left = to_complexes(a);
  const Complexes right = to_complexes(b);
  const std::string_view op_a = attrs.get_string("transA");
  const std::string_view op_b = attrs.get_string("transB");
  Complexes result = to_complexes(c.broadcast_to({s.m, s.n}));
  for (int64_t i = 0; i < s.m * s.n; ++i) {
    Complex128 sum = 0;
    for (int64_t p = 0; p < s.k; ++p) {
      sum += element(left, op_a, {s.m, s.k}, i / s.n, p) * element(right, op_b, {s.k, s.n}, p, i % s.n);
    }
    result[i] = attrs.at("alpha").as_complex() * sum + attrs.at("beta").as_complex() * result[i];
  }
  return from_complexes(a.dtype(), {s.m, s.n}, result);
}

// Dense, a window on a larger matrix in either order, broadcast, or scrambled.
Tensor any_matrix(Random& random, DType dtype, int64_t rows, int64_t columns) {
  const Tensor large = random.tensor(dtype, {rows + 3, columns + 2});
  switch (random.integer(0, 4)) {
    case 0: return random.tensor(dtype, {rows, columns});
    case 1: return large.view({rows, columns}, {columns + 2, 1}, 1);
    case 2: return large.view({rows, columns}, {1, rows + 3}, 2);
    case 3: return large.view({rows, columns}, {0, 1});
    default: return scrambled(random.tensor(dtype, {rows, columns}), random);
  }
}

Tensor any_factor(Random& random, DType dtype, std::string_view op, int64_t rows, int64_t columns) {
  const Shape stored = op == "N" ? Shape{rows, columns} : Shape{columns, rows};
  return any_matrix(random, dtype, stored[0], stored[1]);
}

Attribute any_coefficient(Random& random, DType dtype) {
  if (kComplexTypes.contains(dtype)) return Floats{random.real(-2, 2), random.real(-2, 2)};
  return random.real(-2, 2);
}

void check_gemm(Random& random, DType dtype, Sizes s) {
  const char* op_a = kLetters.at(random.integer(0, 2));
  const char* op_b = kLetters.at(random.integer(0, 2));
  SCOPED_TRACE(str(dtype, ' ', op_a, op_b, ' ', s.m, 'x', s.n, 'x', s.k));
  const Tensor a = any_factor(random, dtype, op_a, s.m, s.k);
  const Tensor b = any_factor(random, dtype, op_b, s.k, s.n);
  const Tensor c = any_matrix(random, dtype, random.integer(0, 1) == 0 ? 1 : s.m, s.n);
  const Attributes attrs{{"transA", op_a},
                         {"transB", op_b},
                         {"alpha", any_coefficient(random, dtype)},
                         {"beta", any_coefficient(random, dtype)}};
  const Tensor y = evaluate("gemm", {a, b, c}, attrs);
  EXPECT_TRUE(close(y, naive_gemm(a, b, c, attrs, s), tolerance_of(dtype)));
  EXPECT_TRUE(identical(evaluate("gemm", {a, b, c}, attrs, several_threads()), y));
}

TEST(Gemm, MatchesTheNaiveProductOnAnyLayout) {
  Random random(1);
  const auto size = [&] { return random.integer(0, 2) == 0 ? random.integer(0, 1) : random.integer(2, 19); };
  for (const DType dtype : kDTypes) {
    for (int round = 0; round < 150; ++round) check_gemm(random, dtype, {size(), size(), size()});
  }
}

TEST(Gemm, IsRightAcrossBlocks) {
  Random random(2);
  for (const DType dtype : kDTypes) {
    for (const Sizes s : {Sizes{257, 513, 3}, Sizes{1, 600, 40}, Sizes{300, 1, 60}})
      check_gemm(random, dtype, s);
  }
}

TEST(Gemm, BroadcastsBatches) {
  Random random(3);
  const Attributes plain{{"transA", "N"}, {"transB", "N"}, {"alpha", 1}, {"beta", 1}};
  for (const DType dtype : kDTypes) {
    const Tensor a = scrambled(random.tensor(dtype, {2, 1, 4, 5}), random);
    const Tensor b = random.tensor(dtype, {3, 5, 6});
    const Tensor c = random.tensor(dtype, {6});
    const Tensor y = evaluate("gemm", {a, b, c}, {}, several_threads());
    ASSERT_EQ(y.shape(), (Shape{2, 3, 4, 6}));
    for (int64_t i = 0; i < 6; ++i) {
      const Tensor expected = naive_gemm(a.view({4, 5}, a.strides().slice(2, 4), i / 3 * a.stride(0)),
                                         b.view({5, 6}, {6, 1}, i % 3 * 30), c, plain, {4, 6, 5});
      EXPECT_TRUE(close(y.view({4, 6}, {6, 1}, i * 24), expected, tolerance_of(dtype)));
    }
  }
}

TEST(Gemm, ZeroCoefficientsIgnoreNaN) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Tensor two = from_floats(dtype, {1, 1}, {2});
    const Tensor nan = from_floats(dtype, {1, 1}, {NAN});
    EXPECT_EQ(to_floats(evaluate("gemm", {two, two, nan}, {{"beta", 0}})), Floats{4});
    EXPECT_EQ(to_floats(evaluate("gemm", {nan, two, two}, {{"alpha", 0}})), Floats{2});
  }
}

TEST(Gemm, ExplainsMismatches) {
  EXPECT_ERROR(evaluate("gemm", {iota({2, 3}), iota({4, 5})}), "3 columns", "4 rows");
  EXPECT_ERROR(evaluate("gemm", {iota({3}), iota({3, 5})}), "'a'", "[3]", "2 axes");
  EXPECT_ERROR(evaluate("gemm", {iota({1, 3}), iota({3, 5}), iota({2, 5})}), "'c'", "[2, 5]", "[1, 5]");
  EXPECT_ERROR(evaluate("gemm", {iota({1, 1}), iota({1, 1})}, {{"alpha", Floats{1, 2}}}),
               "'alpha' is complex");
  EXPECT_ERROR(evaluate("gemv", {iota({2, 3}), iota({2})}), "3 columns", "2 elements");
}

TEST(Gemm, ViewsReachBlasWithoutACopy) {
  const Tensor a = iota({8, 10}, DType::kFloat64).view({3, 4}, {10, 1}, 2);
  const Tensor b = iota({8, 10}, DType::kFloat64).view({4, 5}, {1, 10}, 1);
  const GemmArguments call = gemm_arguments({.a = {a}, .b = {b}, .y = Tensor::zeros(a.dtype(), {3, 5})}, 0);
  EXPECT_EQ((Ints{call.m, call.n, call.k, call.a.leading, call.b.leading, call.c_leading}),
            (Ints{5, 3, 4, 10, 10, 5}));
  EXPECT_TRUE(call.a.data == b.bytes() && call.a.op == Transposition::kPlain);
  EXPECT_TRUE(call.b.data == a.bytes() && call.b.op == Transposition::kNone);
  EXPECT_FALSE(is_blas_readable({b, Transposition::kConjugate}));
}

std::string thread_count() {
  std::array<char, 4096> text{};
  FILE* file = std::fopen("/proc/self/status", "r");
  const std::string status(text.data(), std::fread(text.data(), 1, text.size(), file));
  (void)std::fclose(file);
  const size_t start = status.find("Threads:");
  return status.substr(start, status.find('\n', start) - start);
}

TEST(GemmDeathTest, LoadingOpenBlasStartsNoThread) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A fresh process, in which nothing is loaded yet.
  const auto multiply_and_exit = [] {
    const std::string before = thread_count();
    evaluate("gemm", {iota({300, 300}, DType::kFloat64), iota({300, 300}, DType::kFloat64)});
    std::_Exit(thread_count() == before ? 0 : 1);
  };
  EXPECT_EXIT(multiply_and_exit(), ::testing::ExitedWithCode(0), "");
}

TEST(Gemv, MatchesTheNaiveProduct) {
  Random random(4);
  for (int round = 0; round < 400; ++round) {
    const DType dtype = kDTypes.at(round % 4);
    const char* op = kLetters.at(round % 3);
    const Sizes s{random.integer(0, 21), 1, random.integer(0, 21)};
    const Tensor a = any_factor(random, dtype, op, s.m, s.k);
    const Tensor x = scrambled(random.tensor(dtype, {s.k}), random);
    const Tensor y = random.tensor(dtype, {s.m});
    const Tensor expected = naive_gemm(a, x, y.reshaped({s.m, 1}),
                                       {{"transA", op}, {"transB", "N"}, {"alpha", 2}, {"beta", -1}}, s);
    EXPECT_TRUE(close(evaluate("gemv", {a, x, y}, {{"trans", op}, {"alpha", 2}, {"beta", -1}}),
                      expected.reshaped({s.m}), tolerance_of(dtype)))
        << round;
  }
}

void check_sums(Random& random, DType dtype, const Shape& shape) {
  const Tensor x = scrambled(random.tensor(dtype, shape), random);
  const Tensor y = random.tensor(dtype, shape);
  const Complexes xs = to_complexes(x);
  const Complexes ys = to_complexes(y);
  Complex128 plain = 0;
  Complex128 conjugated = 0;
  double magnitudes = 0;
  double squares = 0;
  for (size_t i = 0; i < xs.size(); ++i) {
    plain += xs[i] * ys[i];
    conjugated += conj(xs[i]) * ys[i];
    magnitudes += std::hypot(xs[i].re, xs[i].im);
    squares += (conj(xs[i]) * xs[i]).re;
  }
  const double tolerance = tolerance_of(dtype);
  EXPECT_TRUE(close(evaluate("dot", {x, y}), from_complexes(dtype, {}, {plain}), tolerance));
  EXPECT_TRUE(close(evaluate("dot", {x, y}, {{"conjugate", true}}), from_complexes(dtype, {}, {conjugated}),
                    tolerance));
  EXPECT_TRUE(close(evaluate("asum", {x}), from_floats(real_dtype(dtype), {}, {magnitudes}), tolerance));
  EXPECT_TRUE(
      close(evaluate("nrm2", {x}), from_floats(real_dtype(dtype), {}, {std::sqrt(squares)}), tolerance));
  EXPECT_TRUE(identical(evaluate("dot", {x, y}, {}, several_threads()), evaluate("dot", {x, y})));
}

// Each thread multiplies until all have begun, so nearly all are inside the library at that moment.
TEST(OpenBlas, ServesMoreThreadsThanItWasBuiltFor) {
  constexpr int kThreads = 200;  // Debian's build has work areas for 128 calls.
  constexpr int64_t kSide = 128;
  const Tensor a = from_complexes(DType::kComplex128, {kSide, kSide}, Complexes(kSide * kSide, {0, 1}));
  evaluate("gemm", {a, a});  // Loads the library, which the threads would otherwise wait for.
  std::latch ready(kThreads);
  std::atomic<int> begun = 0;
  const auto multiply = [&] {
    const BatchedGemm product{.a = {a}, .b = {a}, .y = Tensor::zeros(a.dtype(), a.shape())};
    const GemmArguments call = gemm_arguments(product, 0);
    ready.arrive_and_wait();
    ++begun;
    do {
      call_openblas(call);
    } while (begun < kThreads);
    EXPECT_EQ(product.y.data<Complex128>()->re, -kSide);
  };
  ::testing::internal::CaptureStderr();
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) thread = std::thread(multiply);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(Sums, MatchNaiveLoops) {
  Random random(5);
  for (const DType dtype : kDTypes) {
    for (const Shape& shape : {Shape{}, Shape{0}, Shape{13}, Shape{3, 5, 2}, Shape{40001}}) {
      check_sums(random, dtype, shape);
    }
  }
  EXPECT_ERROR(evaluate("dot", {iota({2}), iota({3})}), "'y'");
}

TEST(Sums, NormNeitherOverflowsNorUnderflows) {
  for (const double unit : {0x1p1000, 0x1p-1070, 0.0}) {
    EXPECT_EQ(to_floats(evaluate("nrm2", {f64({2}, {3 * unit, -4 * unit})})), Floats{5 * unit});
  }
  EXPECT_EQ(to_floats(evaluate("nrm2", {f32({2}, {0x3p120, 0x4p120})})), Floats{0x5p120});
  EXPECT_EQ(to_floats(evaluate("nrm2", {f64({2}, {1, -INFINITY})})), Floats{INFINITY});
  EXPECT_TRUE(std::isnan(to_floats(evaluate("nrm2", {f64({2}, {1, NAN})}))[0]));
}

TEST(Det, PivotsAndHandlesSingularAndEmptyMatrices) {
  EXPECT_TRUE(
      close(evaluate("det", {f32({3, 2, 2}, {1, 2, 3, 4, 0, 1, 1, 0, 0, 5, 0, 7})}), f32({3}, {-2, -1, 0})));
  EXPECT_TRUE(close(evaluate("det", {f64({3, 3}, {6, 1, 1, 4, -2, 5, 2, 8, 7})}), f64({}, {-306})));
  EXPECT_TRUE(close(evaluate("det", {f32({0, 0}, {})}), f32({}, {1})));
  const Tensor complex = from_complexes(DType::kComplex64, {2, 2}, {{0, 1}, 2, 3, {0, 4}});
  EXPECT_TRUE(close(evaluate("det", {complex}), from_complexes(DType::kComplex64, {}, {-10})));
  EXPECT_ERROR(evaluate("det", {iota({2, 3})}), "square", "[2, 3]");
}

}  // namespace
}  // namespace weft::testing
