// What a random node asks for, on any device. Each with_ function calls `draw(distribution, T* output)`.
#pragma once

#include "ops/core/kernel_context.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/random/distributions.h"

// clang-format off
#define WEFT_BERNOULLI_TYPES(X, ...) X(bool, __VA_ARGS__) X(uint8_t, __VA_ARGS__) WEFT_INDEX_TYPES(X, __VA_ARGS__) \
                                     WEFT_FLOAT_TYPES(X, __VA_ARGS__)
// clang-format on

namespace weft {

/// The next `blocks` of the node's stream, which moves past them.
inline RandomStream take_blocks(KernelContext& c, int64_t blocks) {
  const uint64_t seed = c.attrs().has("seed") ? c.attrs().get_int("seed") : c.state().seed;
  const RandomStream stream{seed, c.state().position};
  c.state().position += blocks;
  return stream;
}

/// The largest T under `high`.
template <class T>
Widened<T> largest_below(double high) {
  T value = static_cast<T>(static_cast<Widened<T>>(high));
  if (value < high) return value;
  if constexpr (kIsHalf<T>) {
    value.bits = value == 0 ? 0x8001 : value.bits + (value > 0 ? -1 : 1);
    return value;
  } else {
    return std::nextafter(value, -std::numeric_limits<T>::infinity());
  }
}

template <class T, class Draw>
void with_uniform_as(const KernelContext& c, const Draw& draw) {
  if constexpr (std::is_integral_v<T>) {
    const auto low = static_cast<uint64_t>(c.attrs().get_int("low"));
    draw(UniformInteger{{}, low, static_cast<uint64_t>(c.attrs().get_int("high")) - low},
         c.output().data<T>());
  } else {
    using Real = Widened<T>;
    const double low = c.attrs().get_float("low");
    const double high = c.attrs().get_float("high");
    const Real largest = low == high ? static_cast<Real>(low) : largest_below<T>(high);
    draw(Uniform<Real>{{}, static_cast<Real>(low), static_cast<Real>(high - low), largest},
         c.output().data<T>());
  }
}

template <class T, class Draw>
void with_normal_as(const KernelContext& c, const Draw& draw) {
  using Real = Widened<T>;
  draw(Normal<Real>{{},
                    static_cast<Real>(c.attrs().get_float("mean")),
                    static_cast<Real>(c.attrs().get_float("stddev"))},
       c.output().data<T>());
}

template <class T, class Draw>
void with_bernoulli_as(const KernelContext& c, const Draw& draw) {
  draw(Bernoulli{{}, static_cast<uint32_t>(std::round(c.attrs().get_float("p") * 0x1p31))},
       c.output().data<T>());
}

template <class T, class Draw>
void with_bits_as(const KernelContext& c, const Draw& draw) {
  draw(RawBits<T>{}, c.output().data<T>());
}

template <class Draw>
void with_uniform(const KernelContext& c, const Draw& draw) {
  if (kIndexTypes.contains(c.output().dtype())) {
    BUILD_SINGLE_SELECTOR(c.output().dtype(), with_uniform_as, (c, draw), WEFT_INDEX_TYPES);
  } else {
    BUILD_SINGLE_SELECTOR(c.output().dtype(), with_uniform_as, (c, draw), WEFT_FLOAT_TYPES);
  }
}

template <class Draw>
void with_normal(const KernelContext& c, const Draw& draw) {
  BUILD_SINGLE_SELECTOR(c.output().dtype(), with_normal_as, (c, draw), WEFT_FLOAT_TYPES);
}

template <class Draw>
void with_bernoulli(const KernelContext& c, const Draw& draw) {
  BUILD_SINGLE_SELECTOR(c.output().dtype(), with_bernoulli_as, (c, draw), WEFT_BERNOULLI_TYPES);
}

template <class Draw>
void with_bits(const KernelContext& c, const Draw& draw) {
  BUILD_SINGLE_SELECTOR(c.output().dtype(), with_bits_as, (c, draw), WEFT_UNSIGNED_TYPES);
}

}  // namespace weft
