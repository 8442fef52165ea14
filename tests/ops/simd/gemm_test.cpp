#include "ops/simd/gemm/gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace weft::simd {
namespace {

constexpr float kGuard = 777;

std::vector<float> noise(int64_t count, uint32_t seed) {
  std::vector<float> values(count);
  values.reserve(1);  // Like an empty tensor, an empty matrix has an address.
  for (float& value : values) {
    seed = seed * 1664525 + 1013904223;
    value = static_cast<float>(seed >> 8U) / (1U << 23U) - 1;
  }
  return values;
}

// A program that shows if it is run twice on an element, or on a partial sum.
constexpr auto kSine = [](float* x, int64_t rows, int64_t columns, int64_t stride) {
  for (int64_t i = 0; i < rows * columns; ++i)
    x[i / columns * stride + i % columns] = std::sin(x[i / columns * stride + i % columns]);
};

double naive_activation(const Activation& activation, double x) {
  x = std::clamp<double>(x, activation.low, activation.high);
  return activation.program != nullptr ? std::sin(x) : x;
}

double naive_element(const float* row, MatrixView b, int64_t k, int64_t column, const Epilogue& at_element) {
  double sum = 0;
  for (int64_t i = 0; i < k; ++i) sum += double{row[i]} * *b.from(i, column).data;
  sum *= at_element.alpha;
  if (at_element.bias != nullptr) sum += *at_element.bias;
  if (at_element.residual != nullptr) sum += at_element.beta * *at_element.residual;
  return naive_activation(at_element.activation, sum);
}

std::vector<float> packed(MatrixView b, int64_t k, int64_t n) {
  std::vector<float> panels(packed_size(k, n), kGuard);
  pack_panels(b, k, n, panels.data());
  return panels;
}

void check_gemm(int64_t m, int64_t n, int64_t k, const Activation& activation) {
  SCOPED_TRACE(testing::Message() << m << "x" << k << " times " << k << "x" << n);
  const auto a = noise(m * (k + 1), 1);
  const auto b = noise(k * n, 2);
  const auto bias = noise(n, 3);
  const auto residual = noise(m * n, 4);
  const MatrixView b_view = (m + n) % 2 == 0 ? MatrixView{b.data(), n, 1} : MatrixView{b.data(), 1, k};
  const Epilogue epilogue{0.5F, bias.data(), residual.data(), n, -2, activation};
  const auto panels = packed(b_view, k, n);
  std::vector<float> c(m * (n + 1), kGuard);
  multiply({m, n, k, a.data(), k + 1, panels.data(), c.data(), n + 1, epilogue});
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j)
      ASSERT_NEAR(c[i * (n + 1) + j], naive_element(&a[i * (k + 1)], b_view, k, j, epilogue.from(i, j)),
                  1e-4);
    ASSERT_EQ(c[i * (n + 1) + n], kGuard);
  }
}

TEST(Multiply, MatchesTheNaiveSumForEveryTileShape) {
  for (const int64_t m : {0, 1, 2, 3, 4, 5, 6, 7, 13, 55}) {
    for (const int64_t n : {1, 4, 7, 8, 12, 16, 20, 40, 17, 24, 32, 48, 64, 157}) {
      for (const int64_t k : {0, 1, 9}) check_gemm(m, n, k, {-1, 2});
    }
  }
}

TEST(Multiply, AppliesTheEpilogueOnceAcrossCacheBlocks) {
  for (const int64_t m : {1, 2, 11}) check_gemm(m, 203, 2100, {.low = 0});
}

TEST(Multiply, RunsTheProgramOnceOnEachResult) {
  const BlockFunction sine(kSine);
  for (const int64_t k : {0, 30, 1100}) {
    check_gemm(61, 21, k, {.program = &sine});
    check_gemm(7, 32, k, {-1, 2, &sine});
  }
}

TEST(Multiply, KeepsNansThroughTheClip) {
  const std::vector<float> a{std::numeric_limits<float>::quiet_NaN()};
  const auto b = noise(19, 1);
  const auto panels = packed({b.data(), 19, 1}, 1, 19);
  std::vector<float> c(19);
  multiply({1, 19, 1, a.data(), 1, panels.data(), c.data(), 19, {.activation = {0, 6}}});
  for (const float value : c) ASSERT_TRUE(std::isnan(value));
}

TEST(Multiply, GivesTheSameBitsHoweverTheOutputIsSplit) {
  const int64_t m = 15;
  const int64_t n = 3 * panel_width() + 5;
  const int64_t k = 1500;
  const auto a = noise(m * k, 1);
  const auto b = noise(k * n, 2);
  const auto panels = packed({b.data(), n, 1}, k, n);
  const Epilogue epilogue{.alpha = 0.3F, .bias = b.data(), .activation = {.low = -9}};
  std::vector<float> whole(m * n);
  std::vector<float> pieces(m * n);
  multiply({m, n, k, a.data(), k, panels.data(), whole.data(), n, epilogue});
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; j += panel_width()) {
      multiply({1, std::min(panel_width(), n - j), k, &a[i * k], k, &panels[j * k], &pieces[i * n + j], n,
                epilogue.from(i, j)});
    }
  }
  EXPECT_EQ(whole, pieces);
}

TEST(MultiplyVector, MatchesTheNaiveSumInBothLayouts) {
  for (const int64_t k : {0, 1, 7, 45}) {
    for (const int64_t n : {1, 6, 35, 2100}) {
      const auto x = noise(k, 1);
      const auto b = noise(k * n, 2);
      const auto extra = noise(n, 3);
      const Epilogue epilogue{2, extra.data(), extra.data(), 0, 3, {.low = 0}};
      for (const MatrixView view : {MatrixView{b.data(), n, 1}, MatrixView{b.data(), 1, k}}) {
        std::vector<float> y(n + 1, kGuard);
        multiply_vector(x.data(), view, k, n, y.data(), epilogue);
        for (int64_t j = 0; j < n; ++j)
          ASSERT_NEAR(y[j], naive_element(x.data(), view, k, j, epilogue.from(0, j)), 1e-4);
        ASSERT_EQ(y[n], kGuard);
      }
    }
  }
}

TEST(CopyMatrix, TakesAnyStrides) {
  const auto source = noise(4000, 1);
  const float* middle = &source[2000];
  for (const MatrixView view :
       {MatrixView{middle, 40, 1}, {middle, 1, 23}, {middle, 1, -23}, {middle, -3, 2}, {middle, 0, 0}}) {
    std::vector<float> target(size_t{23} * 38, kGuard);
    copy_matrix(view, 23, 37, target.data(), 38);
    for (int64_t i = 0; i < 23; ++i) {
      for (int64_t j = 0; j < 38; ++j) ASSERT_EQ(target[i * 38 + j], j < 37 ? *view.from(i, j).data : kGuard);
    }
  }
}

}  // namespace
}  // namespace weft::simd
