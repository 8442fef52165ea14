#include "ops/simd/activation.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/activation.cpp"
#include "ops/simd/math-inl.h"
#include "ops/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

// The ragged end of a row goes through a buffer, so that every element gets the same instructions.

HWY_INLINE Vector load_first(const float* from, int64_t count) {
  HWY_ALIGN std::array<float, kLanes> buffer{};
  std::copy_n(from, count, buffer.data());
  return load(buffer.data());
}

HWY_INLINE void store_first(Vector value, int64_t count, float* to) {
  HWY_ALIGN std::array<float, kLanes> buffer;
  store(value, buffer.data());
  std::copy_n(buffer.data(), count, to);
}

template <class Function>
HWY_INLINE void map_rows(float* x, int64_t rows, int64_t columns, int64_t stride, const Function& function) {
  const int64_t whole = columns / kLanes * kLanes;
  for (int64_t i = 0; i < rows; ++i) {
    float* row = x + i * stride;
    for (int64_t j = 0; j < whole; j += kLanes) store(function(load(row + j)), row + j);
    if (whole < columns)
      store_first(function(load_first(row + whole, columns - whole)), columns - whole, row + whole);
  }
}

}  // namespace

void activate(const Activation& activation, float* x, int64_t rows, int64_t columns, int64_t stride) {
  using Kind = Activation::Kind;
  if (stride == columns) {
    columns *= rows;
    rows = 1;
  }
  const auto map = [&](const auto& function) HWY_ATTR { map_rows(x, rows, columns, stride, function); };
  const Vector alpha = splat(activation.alpha);
  const Vector beta = splat(activation.beta);
  switch (activation.kind) {
    case Kind::kNone: return;
    case Kind::kClip: return map(Clip(activation));
    case Kind::kLeakyRelu:
      return map([&](Vector v) HWY_ATTR { return hn::IfThenElse(v < zeros(), v * alpha, v); });
    case Kind::kHardSigmoid:
      return map([&](Vector v) HWY_ATTR { return math::clip(hn::MulAdd(v, alpha, beta), 0, 1); });
    case Kind::kHardSwish:
      return map([](Vector v)
                     HWY_ATTR { return v * math::clip(hn::MulAdd(v, splat(1.0F / 6), splat(0.5F)), 0, 1); });
    case Kind::kSigmoid: return map([](Vector v) HWY_ATTR { return math::sigmoid(v); });
    case Kind::kSilu: return map([](Vector v) HWY_ATTR { return math::silu(v); });
    case Kind::kTanh: return map([](Vector v) HWY_ATTR { return math::tanh(v); });
    case Kind::kGelu: return map([](Vector v) HWY_ATTR { return math::gelu(v); });
    case Kind::kGeluTanh: return map([](Vector v) HWY_ATTR { return math::gelu_tanh(v); });
  }
}

void scale_columns(const float* x, int64_t rows, int64_t columns, const float* scale, const float* shift,
                   const Activation& activation, float* y, int64_t y_stride) {
  const Clip clip(activation);
  const auto scaled = [&](int64_t at, int64_t j, const auto& read) HWY_ATTR {
    const Vector factor = scale != nullptr ? read(scale + j) : splat(1);
    return clip(hn::MulAdd(read(x + at + j), factor, shift != nullptr ? read(shift + j) : zeros()));
  };
  const int64_t whole = columns / kLanes * kLanes;
  const int64_t rest = columns - whole;
  for (int64_t i = 0; i < rows; ++i) {
    const int64_t at = i * columns;
    float* row = y + i * y_stride;
    for (int64_t j = 0; j < whole; j += kLanes)
      store(scaled(at, j, [](const float* from) HWY_ATTR { return load(from); }), row + j);
    if (rest == 0) continue;
    store_first(scaled(at, whole, [&](const float* from) HWY_ATTR { return load_first(from, rest); }), rest,
                row + whole);
  }
  if (activation.is_costly()) tile::activate(activation, y, rows, columns, y_stride);
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

void activate(const Activation& activation, float* x, int64_t rows, int64_t columns, int64_t stride) {
  WEFT_SIMD_DISPATCH(tile::activate)(activation, x, rows, columns, stride);
}

void scale_columns(const float* x, int64_t rows, int64_t columns, const float* scale, const float* shift,
                   const Activation& activation, float* y, int64_t y_stride) {
  WEFT_SIMD_DISPATCH(tile::scale_columns)(x, rows, columns, scale, shift, activation, y, y_stride);
}

}  // namespace weft::simd
#endif
