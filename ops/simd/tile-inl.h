// What the register-tiled kernels (GEMMs and convolutions) share.

#include <cstdint>
#include <limits>

#include "ops/simd/activation.h"
#include "ops/simd/per_target.h"

#if defined(WEFT_SIMD_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_SIMD_TILE_INL_H
#undef WEFT_SIMD_TILE_INL_H
#else
#define WEFT_SIMD_TILE_INL_H
#endif

// Arrays of vectors live in registers only if every loop over them is unrolled.
#define WEFT_UNROLLED _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr int64_t kLanes = hn::MaxLanes(Tag());

/// Six rows of this many vectors fill three quarters of the registers, and leave the rest for the operands.
inline constexpr int kPanelVectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

HWY_INLINE Vector load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE Vector splat(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vector zeros() { return hn::Zero(Tag()); }

/// sum += a × b, in place. Left to choose, GCC moves the sums of an unrolled loop about until some spill.
HWY_INLINE void add_product(Vector& sum, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX2
  asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

/// The clip of an Activation.
class Clip {
 public:
  HWY_INLINE explicit Clip(const Activation& activation)
      : low_(splat(activation.low)), high_(splat(activation.high)) {}

  HWY_INLINE Vector operator()(Vector x) const { return lowered(raised(x)); }

#if HWY_ARCH_X86
  // These return their second operand if either is a NaN.
  HWY_INLINE Vector raised(Vector x) const { return hn::Max(low_, x); }
  HWY_INLINE Vector lowered(Vector x) const { return hn::Min(high_, x); }
#else
  HWY_INLINE Vector raised(Vector x) const { return hn::IfThenElse(hn::Lt(x, low_), low_, x); }
  HWY_INLINE Vector lowered(Vector x) const { return hn::IfThenElse(hn::Gt(x, high_), high_, x); }
#endif

 private:
  Vector low_;
  Vector high_;
};

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#endif
