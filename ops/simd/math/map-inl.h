// Turns a function of vectors into an ElementLoop.

#include <algorithm>
#include <array>
#include <utility>

#include "ops/simd/math/elementwise.h"
#include "ops/simd/math/math-inl.h"

#if defined(WEFT_SIMD_MAP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_MAP_INL_H
#undef WEFT_SIMD_MAP_INL_H
#else
#define WEFT_SIMD_MAP_INL_H
#endif

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::map {

using math::Tag;
using math::Vector;
using Mask = hn::Mask<Tag>;
using ByteTag = hn::Rebind<uint8_t, Tag>;

inline constexpr int64_t kLanes = hn::MaxLanes(Tag());

struct ComplexVector {
  Vector re;
  Vector im;
};

HWY_INLINE Vector load(const float* from) { return hn::LoadU(Tag(), from); }

HWY_INLINE Mask load(const bool* from) {
  const auto bytes = hn::LoadU(ByteTag(), reinterpret_cast<const uint8_t*>(from));
  return hn::RebindMask(Tag(), hn::PromoteTo(math::IntTag(), bytes) > hn::Zero(math::IntTag()));
}

HWY_INLINE ComplexVector load(const Complex64* from) {
  const Vector low = load(&from->re);
  const Vector high = load(&from[kLanes / 2].re);
  return {hn::ConcatEven(Tag(), high, low), hn::ConcatOdd(Tag(), high, low)};
}

HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, Tag(), to); }

HWY_INLINE void store(Mask mask, bool* to) {
#if HWY_TARGET == HWY_AVX3
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm_maskz_set1_epi8(mask.raw, 1));
#else
  const auto ones =
      hn::ShiftRight<31>(hn::BitCast(hn::RebindToUnsigned<Tag>(), hn::VecFromMask(Tag(), mask)));
  hn::StoreU(hn::U8FromU32(ones), ByteTag(), reinterpret_cast<uint8_t*>(to));
#endif
}

// The ragged end of a row. Nothing beyond it is touched.

template <class T>
HWY_NOINLINE auto load_first(const T* from, int64_t count) {
  std::array<T, kLanes> lanes{};
  std::copy_n(from, count, lanes.data());
  return load(lanes.data());
}

template <class Value, class T>
HWY_NOINLINE void store_first(Value value, int64_t count, T* to) {
  std::array<T, kLanes> lanes{};
  store(value, lanes.data());
  std::copy_n(lanes.data(), count, to);
}

#if HWY_TARGET == HWY_AVX3
HWY_INLINE Vector load_first(const float* from, int64_t count) {
  return hn::MaskedLoad(hn::FirstN(Tag(), count), Tag(), from);
}

HWY_INLINE void store_first(Vector value, int64_t count, float* to) {
  hn::BlendedStore(value, hn::FirstN(Tag(), count), Tag(), to);
}
#endif

/// An input, row by row. An element that repeats is spread over `kVectors` vectors, and read like any other.
template <class T, int kVectors>
class Reader {
 public:
  HWY_INLINE Reader(const Run& run, int operand, T* copies)
      : row_(run.data[operand]),
        row_bytes_(run.row_bytes[operand]),
        moving_(-run.steps[operand]),
        copies_(copies) {}

  HWY_INLINE void next_row() {
    start_ = reinterpret_cast<const T*>(row_);
    row_ += row_bytes_;
    if (moving_ != 0) return;
    if constexpr (std::is_same_v<T, float>) {
      const Vector repeated = math::splat(*start_);
#pragma GCC unroll 4
      for (int i = 0; i < kVectors; ++i) store(repeated, copies_ + i * kLanes);
    } else {
      std::fill_n(copies_, kVectors * kLanes, *start_);
    }
    start_ = copies_;
  }

  HWY_INLINE const T* at(int64_t index) const { return start_ + (index & moving_); }

 private:
  const std::byte* row_;
  int64_t row_bytes_;
  int64_t moving_;  // Every bit is set, or none.
  T* copies_;
  const T* start_ = nullptr;
};

template <int kUnroll, class Out, class Function, class... Readers>
HWY_INLINE void map_rows(const Function& function, const Run& run, Readers... x) {
  const int64_t count = run.count;
  const int64_t row_bytes = run.row_bytes[0];
  std::byte* row = run.data[0];
  for (int64_t rows = run.rows; rows > 0; --rows, row += row_bytes) {
    (x.next_row(), ...);
    auto* y = reinterpret_cast<Out*>(row);
    int64_t i = 0;
    for (; i + kUnroll * kLanes <= count; i += kUnroll * kLanes) {
#pragma GCC unroll 4
      for (int j = 0; j < kUnroll; ++j) store(function(load(x.at(i) + j * kLanes)...), y + i + j * kLanes);
      asm("" : "+r"(i));  // Or GCC works out where the loop will end, which takes as long as a short row.
    }
    for (; kUnroll > 1 && i + kLanes <= count; i += kLanes) {
      store(function(load(x.at(i))...), y + i);
      asm("" : "+r"(i));
    }
    if (i < count) store_first(function(load_first(x.at(i), count - i)...), count - i, y + i);
  }
}

struct WithCoefficients {
  Vector alpha;
  Vector beta;
};

/// The loop of `Function`, which derives from WithCoefficients. It takes kUnroll vectors at a time.
template <class Function, int kUnroll, class Out, class... In>
struct Loop {
  static void run(const Run& run, const void* coefficients) {
    const auto [alpha, beta] = *static_cast<const Coefficients*>(coefficients);
    each_row(run, Function{{math::splat(alpha), math::splat(beta)}}, std::index_sequence_for<In...>());
  }

  template <size_t... kInputs>
  static HWY_INLINE void each_row(const Run& run, const Function& function,
                                  std::index_sequence<kInputs...> /*inputs*/) {
    alignas(64) std::array<std::array<std::byte, kUnroll * kLanes * sizeof(Complex64)>, sizeof...(In)> copies;
    map_rows<kUnroll, Out>(
        function, run,
        Reader<In, kUnroll>(run, kInputs + 1, reinterpret_cast<In*>(copies[kInputs].data()))...);
  }
};

}  // namespace weft::simd::HWY_NAMESPACE::map
HWY_AFTER_NAMESPACE();

#endif
