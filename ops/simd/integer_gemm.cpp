#include "ops/simd/integer_gemm.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "ops/core/fork.h"
#include "ops/simd/amx.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/integer_gemm.cpp"
#include "ops/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE {
namespace {

using Tag = hn::ScalableTag<int32_t>;
using Vector = hn::Vec<Tag>;
using ShortTag = hn::ScalableTag<int16_t>;

constexpr int64_t kLanes = hn::MaxLanes(Tag());
constexpr int64_t kWidth = 2 * kLanes;
constexpr int64_t kStepWords = 2 * kWidth;
/// The sums of these rows take half of the registers.
constexpr int kTileRows = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 4 : 8;

// A kind of step multiplies the four unsigned bytes in each lane of `a` with the four signed ones of `b`, and
// adds the products to that lane of `sums`. One kind takes two such pairs of vectors at once.

struct WideningStep {
  static HWY_INLINE Vector add_four(Vector sums, Vector a, Vector b) {
    const auto a_pairs = hn::BitCast(hn::RebindToUnsigned<ShortTag>(), a);
    const auto a_even = hn::BitCast(ShortTag(), a) & hn::Set(ShortTag(), 0xff);
    const auto a_odd = hn::BitCast(ShortTag(), hn::ShiftRight<8>(a_pairs));
    const auto b_even = hn::ShiftRight<8>(hn::ShiftLeft<8>(hn::BitCast(ShortTag(), b)));
    const auto b_odd = hn::ShiftRight<8>(hn::BitCast(ShortTag(), b));
    Vector others = hn::Zero(Tag());
    Vector products = hn::ReorderWidenMulAccumulate(Tag(), a_even, b_even, hn::Zero(Tag()), others);
    products = hn::ReorderWidenMulAccumulate(Tag(), a_odd, b_odd, products, others);
    return sums + hn::RearrangeToOddPlusEven(products, others);
  }
};

#if HWY_ARCH_X86
#if HWY_TARGET == HWY_SSSE3
#define WEFT_INTRINSIC(name) _mm_##name
#elif HWY_TARGET == HWY_AVX2
#define WEFT_INTRINSIC(name) _mm256_##name
#else
#define WEFT_INTRINSIC(name) _mm512_##name
#endif

/// Exact only for weights that were packed with spills.
struct ShortStep {
  static HWY_INLINE Vector add_eight(Vector sums, Vector a0, Vector a1, Vector b0, Vector b1) {
    const auto shorts = WEFT_INTRINSIC(add_epi16)(WEFT_INTRINSIC(maddubs_epi16)(a0.raw, b0.raw),
                                                  WEFT_INTRINSIC(maddubs_epi16)(a1.raw, b1.raw));
    return sums + Vector{WEFT_INTRINSIC(madd_epi16)(shorts, hn::Set(ShortTag(), 1).raw)};
  }
};
#undef WEFT_INTRINSIC
#else
using ShortStep = WideningStep;
#endif

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
/// In assembly, because the intrinsic would need a target of its own for this one instruction.
struct DotStep {
  static HWY_INLINE Vector add_four(Vector sums, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(a.raw), "x"(b.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
#endif
    return sums;
  }
};
#elif HWY_ARCH_ARM_A64
/// SDOT takes signed bytes on both sides, so this multiplies by a - kDotStepShift.
struct DotStep {
  static HWY_INLINE Vector add_four(Vector sums, Vector a, Vector b) {
    const Vector shifted = hn::Xor(a, hn::Set(Tag(), static_cast<int32_t>(0x80808080)));
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sums.raw)
        : "w"(shifted.raw), "w"(b.raw));
    return sums;
  }
};
#else
using DotStep = WideningStep;
#endif
constexpr int32_t kDotStepShift = HWY_ARCH_ARM_A64 ? 128 : 0;

struct Panel {
  const int32_t* steps;
  int64_t step_count;
  const int32_t* spills;
  const int32_t* spill_places;
  int64_t spill_count;
};

HWY_INLINE Vector repeat_four(const uint8_t* bytes) {
  int32_t word = 0;
  std::memcpy(&word, bytes, sizeof(word));
  return hn::Set(Tag(), word);
}

template <class Step, int kRows>
HWY_INLINE void take_step(const uint8_t* a, int64_t a_stride, const int32_t* b, Vector (&sums)[kRows][2]) {
  if constexpr (requires { &Step::add_four; }) {
#pragma GCC unroll 1  // Both halves at once would not fit in the registers.
    for (int half = 0; half < 2; ++half, a += 4, b += kWidth) {
      const Vector left = hn::LoadU(Tag(), b);
      const Vector right = hn::LoadU(Tag(), b + kLanes);
      WEFT_UNROLLED
      for (int row = 0; row < kRows; ++row) {
        const Vector four = repeat_four(a + row * a_stride);
        sums[row][0] = Step::add_four(sums[row][0], four, left);
        sums[row][1] = Step::add_four(sums[row][1], four, right);
      }
    }
  } else {
    const Vector left0 = hn::LoadU(Tag(), b);
    const Vector right0 = hn::LoadU(Tag(), b + kLanes);
    const Vector left1 = hn::LoadU(Tag(), b + kWidth);
    const Vector right1 = hn::LoadU(Tag(), b + kWidth + kLanes);
    WEFT_UNROLLED
    for (int row = 0; row < kRows; ++row) {
      const Vector a0 = repeat_four(a + row * a_stride);
      const Vector a1 = repeat_four(a + row * a_stride + 4);
      sums[row][0] = Step::add_eight(sums[row][0], a0, a1, left0, left1);
      sums[row][1] = Step::add_eight(sums[row][1], a0, a1, right0, right1);
    }
  }
}

template <class Step, int kRows>
HWY_NOINLINE void multiply_tile(const uint8_t* a, int64_t a_stride, const Panel& panel, int32_t* block) {
  Vector sums[kRows][2];
  WEFT_UNROLLED
  for (int row = 0; row < kRows; ++row) sums[row][0] = sums[row][1] = hn::Zero(Tag());
  for (int64_t i = 0; i < panel.step_count; ++i) {
    take_step<Step>(a + i * kIntegerStepRows, a_stride, panel.steps + i * kStepWords, sums);
  }
  for (int64_t i = 0; i < panel.spill_count; ++i) {
    take_step<Step>(a + panel.spill_places[i] * kIntegerStepRows, a_stride, panel.spills + i * kStepWords,
                    sums);
  }
  WEFT_UNROLLED
  for (int row = 0; row < kRows; ++row) {
    hn::StoreU(sums[row][0], Tag(), block + row * kIntegerBlock);
    hn::StoreU(sums[row][1], Tag(), block + row * kIntegerBlock + kLanes);
  }
}

const int32_t* words(const std::byte* packed, int64_t offset) {
  return reinterpret_cast<const int32_t*>(packed + offset);
}

/// Fills `block` with the products, before any zero point.
template <class Step>
void multiply_panels(const IntegerProduct& p, const IntegerPacking& packing, const std::byte* packed,
                     int32_t* block) {
  for (int64_t column = 0; column < p.columns; column += kWidth) {
    const int64_t index = (p.first_column + column) / kWidth;
    const int32_t* first_spill = words(packed, packing.first_spills) + index;
    const Panel panel{words(packed, 0) + index * packing.steps * kStepWords, packing.steps,
                      words(packed, packing.spill_steps) + first_spill[0] * kStepWords,
                      words(packed, packing.spill_places) + first_spill[0], first_spill[1] - first_spill[0]};
    int64_t row = 0;
    for (; row + kTileRows <= p.rows; row += kTileRows) {
      multiply_tile<Step, kTileRows>(p.a + row * p.a_stride, p.a_stride, panel,
                                     block + row * kIntegerBlock + column);
    }
    for (; row < p.rows; ++row) {
      multiply_tile<Step, 1>(p.a + row * p.a_stride, p.a_stride, panel, block + row * kIntegerBlock + column);
    }
  }
}

/// The same on the matrix unit. Returns false if that cannot take the product.
bool multiply_tiles(const IntegerProduct& p, const IntegerPacking& packing, const std::byte* packed,
                    int32_t* block) {
  if constexpr (HWY_TARGET == HWY_AVX3) {
    const int64_t depth = packing.steps * kIntegerStepRows;
    if (packing.spills > 0 || !suits_amx(p.rows, depth)) return false;
    const int64_t block_bytes = kIntegerBlock * depth;
    const int64_t share = block_bytes / p.row_blocks;
    multiply_on_amx({.rows = p.rows,
                     .depth = depth,
                     .panels = hwy::DivCeil(p.columns, kWidth),
                     .a = p.a,
                     .a_stride = p.a_stride,
                     .b = reinterpret_cast<const int8_t*>(packed) + p.first_column * depth,
                     .sums = block,
                     .sums_stride = kIntegerBlock,
                     .fetch_from = block_bytes + p.row_block * share,
                     .fetch_bytes = share});
    return true;
  }
  return false;
}

/// Σ (a - zero_point), modulo 2³².
int32_t centred_sum(const uint8_t* a, int64_t n, uint8_t zero_point) {
  const hn::ScalableTag<uint8_t> bytes;
  const hn::ScalableTag<uint64_t> longs;
  constexpr int64_t kBytes = hn::MaxLanes(bytes);
  auto sums = hn::Zero(longs);
  int64_t i = 0;
  for (; i + kBytes <= n; i += kBytes) sums += hn::SumsOf8(hn::LoadU(bytes, a + i));
  uint64_t sum = hn::GetLane(hn::SumOfLanes(longs, sums));
  for (; i < n; ++i) sum += a[i];
  return static_cast<int32_t>(sum - n * zero_point);
}

/// Σ (a - za)(b - zb) = Σ ab - za·Σ b - zb·Σ (a - za).
void apply_zero_points(const IntegerProduct& p, const IntegerPacking& packing, const std::byte* packed,
                       int32_t* block) {
  const int32_t* column_sums = words(packed, packing.column_sums) + p.first_column;
  const int32_t* zero_points = words(packed, packing.zero_points) + p.first_column;
  const bool symmetric =
      std::all_of(zero_points, zero_points + p.columns, [](int32_t point) { return point == 0; });
  const int32_t taken = has_byte_dot_product() ? kDotStepShift : 0;
  for (int64_t row = 0; row < p.rows; ++row, block += kIntegerBlock) {
    const uint8_t a_point = p.a_zero_points.as_unsigned(row, 0);
    const Vector row_sum =
        hn::Set(Tag(), symmetric ? 0 : centred_sum(p.a + row * p.a_stride, packing.rows, a_point));
    for (int64_t j = 0; j < p.columns; j += kLanes) {
      const Vector excess = hn::Set(Tag(), a_point - taken) * hn::LoadU(Tag(), column_sums + j) +
                            row_sum * hn::LoadU(Tag(), zero_points + j);
      hn::StoreU(hn::LoadU(Tag(), block + j) - excess, Tag(), block + j);
    }
  }
}

template <class Lanes>
HWY_INLINE void rescale(Lanes lanes, const int32_t* sums, const Rescaling& r, int64_t row_start, int64_t j,
                        float* y) {
  auto value =
      hn::ConvertTo(lanes, hn::LoadU(hn::RebindToSigned<Lanes>(), sums + j)) * hn::LoadU(lanes, r.scales + j);
  if (r.bias != nullptr) value += hn::LoadU(lanes, r.bias + j);
  if (r.residual != nullptr) value += hn::LoadU(lanes, r.residual + row_start + j);
  hn::StoreU(value, lanes, y + row_start + j);
}

void store_block(const IntegerProduct p, const int32_t* block) {
  if (p.rescaling.scales == nullptr) {
    for (int64_t row = 0; row < p.rows; ++row) {
      std::copy_n(block + row * kIntegerBlock, p.columns, static_cast<int32_t*>(p.y) + row * p.y_stride);
    }
    return;
  }
  auto* y = static_cast<float*>(p.y);
  for (int64_t row = 0; row < p.rows; ++row, block += kIntegerBlock) {
    int64_t j = 0;
    for (; j + kLanes <= p.columns; j += kLanes)
      rescale(tile::Tag(), block, p.rescaling, row * p.y_stride, j, y);
    for (; j < p.columns; ++j) rescale(hn::CappedTag<float, 1>(), block, p.rescaling, row * p.y_stride, j, y);
  }
  p.rescaling.finish.apply(y, p.rows, p.columns, p.y_stride);
}

}  // namespace

void multiply_block(const IntegerProduct& product, const IntegerPacking& packing, const std::byte* packed) {
  alignas(64) std::array<int32_t, kIntegerBlock * kIntegerBlock> block;
  if (has_byte_dot_product()) {
    if (!multiply_tiles(product, packing, packed, block.data()))
      multiply_panels<DotStep>(product, packing, packed, block.data());
  } else if (packing.spills == IntegerPacking::kWhole) {
    multiply_panels<WideningStep>(product, packing, packed, block.data());
  } else {
    multiply_panels<ShortStep>(product, packing, packed, block.data());
  }
  apply_zero_points(product, packing, packed, block.data());
  store_block(product, block.data());
}

}  // namespace weft::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {
namespace {

bool detect_byte_dot_product() {
#if defined(__x86_64__)
  if (active_target() == Target::kAvx512) return __builtin_cpu_supports("avx512vnni");
  unsigned features = 0;
  unsigned ignored = 0;
  return active_target() == Target::kAvx2 &&
         __get_cpuid_count(7, 1, &features, &ignored, &ignored, &ignored) != 0 &&
         (features & bit_AVXVNNI) != 0;
#else
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
}

}  // namespace

bool has_byte_dot_product() {
  return made_once([] { return detect_byte_dot_product(); });
}

void multiply_integers(const IntegerProduct& product, const IntegerPacking& packing,
                       const std::byte* packed) {
  WEFT_SIMD_DISPATCH(multiply_block)(product, packing, packed);
}

}  // namespace weft::simd
#endif
