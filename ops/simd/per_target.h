// Highway, set up to compile a source file once for each target of ops/core/loops/dispatch.h. Only Highway's
// headers are used, because loading libhwy.so costs 7 ms of start-up. Every target has vectors of at least
// 128 bits, whose size is a compile-time constant. This header has no guard: it is read once per target.
//
//   #include "ops/simd/twice.h"                          // ordinary headers first
//
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "ops/simd/twice.cpp"      // this very file
//   #include "ops/simd/per_target.h"                     // or any *-inl.h header, which includes it
//
//   HWY_BEFORE_NAMESPACE();
//   namespace weft::simd::HWY_NAMESPACE {
//   void twice(float* x, size_t n) { const hn::ScalableTag<float> d; ... }
//   }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   namespace weft::simd {
//   void twice(float* x, size_t n) { WEFT_SIMD_DISPATCH(twice)(x, n); }
//   }
//   #endif
//
// A *-inl.h header includes this one *above* its Highway-style toggle guard.

#include "ops/core/loops/dispatch.h"

#ifndef WEFT_SIMD_DISPATCH
#define HWY_IS_DEBUG_BUILD 0  // Highway's assertions call into its library.
#if defined(__x86_64__)
#define HWY_BASELINE_TARGETS HWY_SSSE3
#define HWY_DISABLED_TARGETS (HWY_SSE4 | HWY_AVX3_DL)
#define WEFT_SIMD_DISPATCH(function) \
  ::weft::simd::for_active_target(&N_SSSE3::function, &N_AVX2::function, &N_AVX3::function)
#elif defined(__aarch64__)
#define HWY_COMPILE_ONLY_STATIC
#define HWY_BASELINE_TARGETS HWY_NEON
#define WEFT_SIMD_DISPATCH(function) (&N_NEON::function)
#else
#error "Weft's kernels are written for x86-64 and AArch64"
#endif
#endif

#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

namespace weft::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
}  // namespace weft::simd::HWY_NAMESPACE
