// Plain loops that the compiler turns into vector ones, for every dtype alike:
//
//   vectorized([=] { WEFT_LANES for (int64_t i = 0; i < n; ++i) y[i] = larger(a[i], b[i]); });
//
// The body should have no branches, and no operations on bools in memory: see Stored.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "ops/core/loops/dispatch.h"

#define WEFT_PRAGMA(text) _Pragma(#text)
/// Promises that the iterations of the next loop are independent.
#define WEFT_LANES WEFT_PRAGMA(omp simd)
/// The same, but for what they gather into a variable, as in WEFT_LANES_GATHERING(+ : sum).
#define WEFT_LANES_GATHERING(...) WEFT_PRAGMA(omp simd reduction(__VA_ARGS__))

namespace weft {

template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

/// Element `index` of memory that holds some other type of T's size.
template <class T>
T load_unaligned(const std::byte* elements, int64_t index) {
  T element;
  std::memcpy(&element, elements + index * int64_t{sizeof(T)}, sizeof(T));
  return element;
}

template <class T>
void store_unaligned(T element, std::byte* elements, int64_t index) {
  std::memcpy(elements + index * int64_t{sizeof(T)}, &element, sizeof(T));
}

template <class Loops>
[[gnu::flatten, gnu::noinline]] auto with_baseline(Loops loops) {
  return loops();
}

#if defined(__x86_64__)
// Such loops wait for memory, so AVX-512 would add more code than speed. Without FMA, both versions round
// alike.
template <class Loops>
[[gnu::flatten, gnu::noinline, gnu::target("avx2")]] auto with_avx2(Loops loops) {
  return loops();
}
#endif

/// Calls `loops`, as compiled for the active target. It should capture by value.
template <class Loops>
auto vectorized(const Loops& loops) {
#if defined(__x86_64__)
  if (simd::active_target() != simd::Target::kBaseline) return with_avx2(loops);
#endif
  return with_baseline(loops);
}

}  // namespace weft
