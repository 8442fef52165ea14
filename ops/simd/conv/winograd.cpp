#include "ops/simd/conv/winograd.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/conv/winograd.cpp"
#include "ops/simd/tile-inl.h"

// NOLINTBEGIN(*-avoid-c-arrays): vector types lose their attributes in std::array
HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

// Toom-Cook: evaluate the polynomials at some points and at infinity, multiply, interpolate. The transforms
// below work on a line of vectors, and are applied down the columns and then along the rows.

HWY_INLINE Vector plus(Vector x, float factor, Vector y) { return hn::MulAdd(splat(factor), y, x); }

struct TwoOutputs {
  static constexpr int kSize = 2;
  static constexpr std::array<double, 3> kPoints{0, 1, -1};

  static HWY_INLINE void input(const Vector* d, Vector* v) {
    v[0] = hn::Sub(d[2], d[0]);
    v[1] = hn::Add(d[2], d[1]);
    v[2] = hn::Sub(d[2], d[1]);
    v[3] = hn::Sub(d[3], d[1]);
  }

  static HWY_INLINE void output(const Vector* m, Vector* y) {
    y[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
    y[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
  }
};

struct FourOutputs {
  static constexpr int kSize = 4;
  // Nearly reciprocal points keep the transforms well conditioned; the textbook's 1 and 2 do not.
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr std::array<double, 5> kPoints{0, kA, -kA, kB, -kB};

  static HWY_INLINE void input(const Vector* d, Vector* v) {
    const Vector even_a = plus(d[4], -kB * kB, d[2]);
    const Vector odd_a = plus(d[3], -kB * kB, d[1]);
    const Vector even_b = plus(d[4], -kA * kA, d[2]);
    const Vector odd_b = plus(d[3], -kA * kA, d[1]);
    v[0] = plus(even_a, -kA * kA, plus(d[2], -kB * kB, d[0]));
    v[1] = plus(even_a, kA, odd_a);
    v[2] = hn::NegMulAdd(splat(kA), odd_a, even_a);
    v[3] = plus(even_b, kB, odd_b);
    v[4] = hn::NegMulAdd(splat(kB), odd_b, even_b);
    v[5] = plus(plus(d[5], -kB * kB, d[3]), -kA * kA, odd_a);
  }

  static HWY_INLINE void output(const Vector* m, Vector* y) {
    const Vector even_a = hn::Add(m[1], m[2]);
    const Vector odd_a = hn::Mul(splat(kA), hn::Sub(m[1], m[2]));
    const Vector even_b = hn::Add(m[3], m[4]);
    const Vector odd_b = hn::Mul(splat(kB), hn::Sub(m[3], m[4]));
    y[0] = hn::Add(m[0], hn::Add(even_a, even_b));
    y[1] = hn::Add(odd_a, odd_b);
    y[2] = plus(hn::Mul(splat(kA * kA), even_a), kB * kB, even_b);
    y[3] = plus(plus(m[5], kA * kA, odd_a), kB * kB, odd_b);
  }
};

/// Row i evaluates a filter of three taps at point i, divided by the interpolation's denominator.
template <class Method>
constexpr auto filter_matrix() {
  std::array<std::array<float, 3>, Method::kSize + 2> matrix{};
  for (size_t i = 0; i < Method::kPoints.size(); ++i) {
    const double p = Method::kPoints[i];
    double scale = 1;
    for (const double q : Method::kPoints) scale /= q == p ? 1 : p - q;
    matrix[i] = {static_cast<float>(scale), static_cast<float>(scale * p), static_cast<float>(scale * p * p)};
  }
  matrix.back() = {0, 0, 1};
  return matrix;
}

template <class Method>
void transform_filters(const float* panel, int64_t channels, float* points, int64_t point_stride) {
  static constexpr auto kMatrix = filter_matrix<Method>();
  const auto evaluate = [](const std::array<float, 3>& row, Vector a, Vector b, Vector c)
                            HWY_ATTR { return plus(plus(hn::Mul(splat(row[0]), a), row[1], b), row[2], c); };
  for (const auto& down : kMatrix) {
    for (int64_t at = 0; at < channels * kPanelWidth; at += kLanes) {
      const float* filter = panel + at / kPanelWidth * 9 * kPanelWidth + at % kPanelWidth;
      Vector line[3];
      WEFT_UNROLLED for (int j = 0; j < 3; ++j) {
        const float* top = filter + j * kPanelWidth;
        line[j] = evaluate(down, load(top), load(top + 3 * kPanelWidth), load(top + 6 * kPanelWidth));
      }
      for (int j = 0; j < Method::kSize + 2; ++j)
        store(evaluate(kMatrix[j], line[0], line[1], line[2]), points + j * point_stride + at);
    }
    points += (Method::kSize + 2) * point_stride;
  }
}

template <class Method, bool kWhole>
void transform_input(const float* image, const WinogradWindow window, int64_t channels, float* points,
                     int64_t point_stride) {
  constexpr int kSide = Method::kSize + 2;
  for (int64_t c = 0; c < channels; c += kLanes) {
    Vector columns[kSide][kSide];
    for (int j = 0; j < kSide; ++j) {
      const bool column_exists = j >= window.first_column && j < window.end_column;
      const int64_t top = window.origin + j * window.pixel_stride + c;
      Vector line[kSide];
      WEFT_UNROLLED for (int i = 0; i < kSide; ++i) {
        const bool exists = kWhole || (column_exists && i >= window.first_row && i < window.end_row);
        line[i] = exists ? load(image + (top + i * window.row_stride)) : zeros();
      }
      Method::input(line, columns[j]);
    }
    for (int i = 0; i < kSide; ++i) {
      Vector line[kSide];
      Vector result[kSide];
      WEFT_UNROLLED for (int j = 0; j < kSide; ++j) line[j] = columns[j][i];
      Method::input(line, result);
      float* row = points + int64_t{i} * kSide * point_stride + c;
      WEFT_UNROLLED for (int j = 0; j < kSide; ++j) store(result[j], row + j * point_stride);
    }
  }
}

template <class Method>
void transform_input(const float* image, const WinogradWindow& window, int64_t channels, float* points,
                     int64_t point_stride) {
  constexpr int kSide = Method::kSize + 2;
  const bool whole =
      window.end_row - window.first_row == kSide && window.end_column - window.first_column == kSide;
  (whole ? transform_input<Method, true> : transform_input<Method, false>)(image, window, channels, points,
                                                                           point_stride);
}

template <class Method>
void transform_output(const float* points, int64_t point_stride, int64_t channels, const Epilogue& epilogue,
                      const WinogradWindow window, float* image) {
  constexpr int kSize = Method::kSize;
  constexpr int kSide = kSize + 2;
  const Clip clip(epilogue.activation);
  const float* residual = epilogue.residual;
  for (int64_t c = 0; c < channels; c += kLanes) {
    Vector columns[kSide][kSize];
    for (int j = 0; j < kSide; ++j) {
      Vector line[kSide];
      const float* top = points + j * point_stride + c;
      WEFT_UNROLLED for (int64_t i = 0; i < kSide; ++i) line[i] = load(top + i * kSide * point_stride);
      Method::output(line, columns[j]);
    }
    const Vector bias = epilogue.bias != nullptr ? load(epilogue.bias + c) : zeros();
    for (int i = 0; i < window.end_row; ++i) {
      Vector line[kSide];
      Vector result[kSize];
      WEFT_UNROLLED for (int j = 0; j < kSide; ++j) line[j] = columns[j][i];
      Method::output(line, result);
      WEFT_UNROLLED for (int j = 0; j < kSize; ++j) {
        if (j >= window.end_column) break;
        const int64_t at = window.origin + i * window.row_stride + j * window.pixel_stride + c;
        const Vector biased = hn::Add(result[j], bias);
        store(clip(residual != nullptr ? hn::Add(biased, load(residual + at)) : biased), image + at);
      }
    }
  }
  for (int i = 0; i < window.end_row && epilogue.activation.program != nullptr; ++i) {
    epilogue.activation.run_program(image + window.origin + i * window.row_stride, window.end_column,
                                    channels, window.pixel_stride);
  }
}

/// Finds a filter's three taps from its values at 0, at the next two points, which are opposite, and at
/// infinity. `value(i)` loads that at point i.
template <class Method, class Value>
HWY_INLINE void interpolate_taps(const Value& value, Vector* taps, int step) {
  static constexpr auto kMatrix = filter_matrix<Method>();
  taps[0] = hn::Div(value(0), splat(kMatrix[0][0]));
  taps[step] = hn::Div(hn::Sub(value(1), value(2)), splat(2 * kMatrix[1][1]));
  taps[step + step] = value(Method::kSize + 1);
}

template <class Method>
void convolve_directly(const WinogradTile& tile, const Epilogue& epilogue, float* image) {
  constexpr int kSize = Method::kSize;
  constexpr int kSide = kSize + 2;
  const WinogradWindow& from = tile.source;
  const WinogradWindow& to = tile.target;
  for (int64_t c = 0; c < tile.outputs; c += kLanes) {
    Vector sums[kSize][kSize];
    for (auto& row : sums)
      std::fill_n(row, kSize, epilogue.bias != nullptr ? load(epilogue.bias + c) : zeros());
    for (int64_t input = 0; input < tile.inputs; ++input) {
      const float* points =
          tile.filters + (c / kPanelWidth * tile.inputs + input) * kPanelWidth + c % kPanelWidth;
      Vector rows[3 * kSide];
      Vector taps[9];
      for (int j = 0; j < kSide; ++j) {
        interpolate_taps<Method>([&](int i)
                                     HWY_ATTR { return load(points + (i * kSide + j) * tile.point_stride); },
                                 rows + j, kSide);
      }
      for (int i = 0; i < 3; ++i)
        interpolate_taps<Method>([&](int j) HWY_ATTR { return rows[i * kSide + j]; }, taps + 3 * i, 1);
      for (int y = from.first_row; y < from.end_row; ++y) {
        for (int x = from.first_column; x < from.end_column; ++x) {
          const Vector pixel =
              splat(tile.image[from.origin + y * from.row_stride + x * from.pixel_stride + input]);
          for (int i = std::max(0, y - 2); i <= std::min(y, kSize - 1); ++i) {
            for (int j = std::max(0, x - 2); j <= std::min(x, kSize - 1); ++j)
              sums[i][j] = hn::MulAdd(pixel, taps[3 * (y - i) + x - j], sums[i][j]);
          }
        }
      }
    }
    for (int i = 0; i < to.end_row; ++i) {
      for (int j = 0; j < to.end_column; ++j) {
        const int64_t at = to.origin + i * to.row_stride + j * to.pixel_stride + c;
        store(epilogue.residual != nullptr ? hn::Add(sums[i][j], load(epilogue.residual + at)) : sums[i][j],
              image + at);
      }
    }
  }
  for (int i = 0; i < to.end_row; ++i)
    epilogue.activation.apply(image + to.origin + i * to.row_stride, to.end_column, tile.outputs,
                              to.pixel_stride);
}

}  // namespace

void winograd_directly(int size, const WinogradTile& tile, const Epilogue& epilogue, float* image) {
  (size == 2 ? convolve_directly<TwoOutputs> : convolve_directly<FourOutputs>)(tile, epilogue, image);
}

void winograd_filters(int size, const float* panel, int64_t channels, float* points, int64_t point_stride) {
  if (size == 2) return transform_filters<TwoOutputs>(panel, channels, points, point_stride);
  transform_filters<FourOutputs>(panel, channels, points, point_stride);
}

void winograd_input(int size, const float* image, const WinogradWindow& window, int64_t channels,
                    float* points, int64_t point_stride) {
  if (size == 2) return transform_input<TwoOutputs>(image, window, channels, points, point_stride);
  transform_input<FourOutputs>(image, window, channels, points, point_stride);
}

void winograd_output(int size, const float* points, int64_t point_stride, int64_t channels,
                     const Epilogue& epilogue, const WinogradWindow& window, float* image) {
  if (size == 2) return transform_output<TwoOutputs>(points, point_stride, channels, epilogue, window, image);
  transform_output<FourOutputs>(points, point_stride, channels, epilogue, window, image);
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

void winograd_filters(int size, const float* panel, int64_t channels, float* points, int64_t point_stride) {
  WEFT_SIMD_DISPATCH(tile::winograd_filters)(size, panel, channels, points, point_stride);
}

void winograd_input(int size, const float* image, const WinogradWindow& window, int64_t channels,
                    float* points, int64_t point_stride) {
  WEFT_SIMD_DISPATCH(tile::winograd_input)(size, image, window, channels, points, point_stride);
}

void winograd_output(int size, const float* points, int64_t point_stride, int64_t channels,
                     const Epilogue& epilogue, const WinogradWindow& window, float* image) {
  WEFT_SIMD_DISPATCH(tile::winograd_output)(size, points, point_stride, channels, epilogue, window, image);
}

void winograd_directly(int size, const WinogradTile& tile, const Epilogue& epilogue, float* image) {
  WEFT_SIMD_DISPATCH(tile::winograd_directly)(size, tile, epilogue, image);
}

}  // namespace weft::simd
#endif
