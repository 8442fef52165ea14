// Random values as pure functions of a seed and a position, for both CPU and CUDA code.
//
// A stream is a sequence of 128-bit blocks. A distribution turns one block into kCount values, so element i
// of an output comes from block i / kCount, whichever thread computes it.
#pragma once

#define R123_USE_SSE 0  // Its SSE types are slow to compile, and Philox needs none.
#include <Random123/philox.h>

#include "ops/random/exact_math.h"

namespace weft {

struct RandomBlock {
  r123array4x32 words;

  /// Part i of the block, seen as little-endian unsigned integers.
  template <class Bits>
  WEFT_HOST_DEVICE Bits part(int i) const {
    constexpr int kBytes = sizeof(Bits);
    if constexpr (kBytes == 8) {
      return uint64_t{words.v[2 * i + 1]} << 32U | words.v[2 * i];
    } else {
      return static_cast<Bits>(words.v[i * kBytes / 4] >> static_cast<unsigned>(i * kBytes % 4 * 8));
    }
  }

  /// Part i as a number in [0, 1).
  template <class Real>
  WEFT_HOST_DEVICE Real fraction(int i) const {
    using Bits = BitsOf<Real>;
    constexpr unsigned kDigits = std::numeric_limits<Real>::digits;
    const auto top = static_cast<std::make_signed_t<Bits>>(part<Bits>(i) >> (8 * sizeof(Bits) - kDigits));
    return static_cast<Real>(top) / static_cast<Real>(Bits{1} << kDigits);
  }
};

/// Philox4x32-10, with the seed as its key and the position as the low half of its counter.
struct RandomStream {
  uint64_t seed;
  uint64_t position;

  WEFT_HOST_DEVICE RandomBlock block(int64_t index) const {
    const uint64_t at = position + static_cast<uint64_t>(index);
    const philox4x32_ctr_t counter{{static_cast<uint32_t>(at), static_cast<uint32_t>(at >> 32U), 0, 0}};
    const philox4x32_key_t key{{static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32U)}};
    return {philox4x32(counter, key)};
  }
};

/// What a distribution of T has in common.
template <class T, int kValues = 16 / sizeof(T)>
struct Distribution {
  using Value = T;
  static constexpr int kCount = kValues;
};

template <class Bits>
struct RawBits : Distribution<Bits> {
  WEFT_HOST_DEVICE void operator()(const RandomBlock& block, Bits* values) const {
    for (int i = 0; i < this->kCount; ++i) values[i] = block.part<Bits>(i);
  }
};

template <class Real>
struct Uniform : Distribution<Real> {
  Real low;
  Real width;
  Real largest;  ///< Rounding must not reach the excluded end of the range.

  WEFT_HOST_DEVICE void operator()(const RandomBlock& block, Real* values) const {
    for (int i = 0; i < this->kCount; ++i) {
      const Real value = std::fma(block.fraction<Real>(i), width, low);
      values[i] = value < largest ? value : largest;
    }
  }
};

/// Each value takes 64 bits, so no integer is favoured by more than width / 2^64.
struct UniformInteger : Distribution<int64_t> {
  uint64_t low;
  uint64_t width;

  WEFT_HOST_DEVICE void operator()(const RandomBlock& block, int64_t* values) const {
    for (int i = 0; i < kCount; ++i) {
      const auto offset =
          static_cast<uint64_t>(static_cast<__uint128_t>(block.part<uint64_t>(i)) * width >> 64U);
      values[i] = static_cast<int64_t>(low + offset);
    }
  }
};

/// Box and Muller's method. The tails reach 6.5 deviations in float, and 9.3 in double.
template <class Real>
struct Normal : Distribution<Real> {
  Real mean;
  Real stddev;

  WEFT_HOST_DEVICE void operator()(const RandomBlock& block, Real* values) const {
    draw_pair(block, 0, values);
    if constexpr (Distribution<Real>::kCount == 4) draw_pair(block, 2, values);
  }

  WEFT_HOST_DEVICE void draw_pair(const RandomBlock& block, int i, Real* values) const {
    using Bits = BitsOf<Real>;
    const auto odd = static_cast<std::make_signed_t<Bits>>(block.part<Bits>(i) >> 1U | 1U);
    const Real tail = static_cast<Real>(odd) / static_cast<Real>(Bits{1} << (8 * sizeof(Bits) - 1));
    const Real radius = std::sqrt(2 * negative_log(tail)) * stddev;
    const Complex<Real> direction = point_on_circle<Real>(block.part<Bits>(i + 1));
    values[i] = std::fma(radius, direction.re, mean);
    values[i + 1] = std::fma(radius, direction.im, mean);
  }
};

/// Gives 0 or 1.
struct Bernoulli : Distribution<float> {
  uint32_t threshold;  ///< The probability times 2^31.

  WEFT_HOST_DEVICE void operator()(const RandomBlock& block, float* values) const {
    for (int i = 0; i < kCount; ++i) values[i] = block.part<uint32_t>(i) >> 1U < threshold ? 1.0F : 0.0F;
  }
};

/// Writes the values of block `index` to their places in an output of `size` elements: one GPU thread's work.
template <class D, class T>
WEFT_HOST_DEVICE void draw_block(const D& distribution, RandomStream stream, int64_t index, T* output,
                                 int64_t size) {
  typename D::Value values[D::kCount];  // Device code has no std::array.
  distribution(stream.block(index), values);
  for (int i = 0; i < D::kCount && index * D::kCount + i < size; ++i) {
    output[index * D::kCount + i] = static_cast<T>(values[i]);
  }
}

}  // namespace weft
