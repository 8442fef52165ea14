#include "ops/simd/integer/integer_gemm.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "ops/core/loops/prefetch.h"
#include "ops/simd/integer/amx.h"
#include "os/fork.h"
#include "os/processors.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/integer/integer_gemm.cpp"
#include "ops/simd/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::bytes {
namespace {

constexpr int64_t kWidth = 2 * kLanes;
constexpr int64_t kStepWords = 2 * kWidth;
/// The sums of these rows take half of the registers.
constexpr int kTileRows = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 4 : 8;

struct Panel {
  const int32_t* steps;
  int64_t step_count;
  const int32_t* spills;
  const int32_t* spill_places;
  int64_t spill_count;
};

template <class Step, int kRows, int kVectors>
HWY_INLINE void take_step(const uint8_t* a, int64_t a_stride, const int32_t* b, int64_t panel_words,
                          Vector (&sums)[kRows][kVectors]) {
  if constexpr (requires { &Step::add_four; }) {
#pragma GCC unroll 1  // Both halves at once would not fit in the registers.
    for (int half = 0; half < 2; ++half, a += 4, b += kWidth) {
      WEFT_UNROLLED for (int row = 0; row < kRows; ++row) {
        const Vector four = repeat_four(a + row * a_stride);
        WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
          const Vector weights = hn::LoadU(Tag(), b + v / 2 * panel_words + v % 2 * kLanes);
          sums[row][v] = Step::add_four(sums[row][v], four, weights);
        }
      }
    }
  } else {
    WEFT_UNROLLED for (int row = 0; row < kRows; ++row) {
      const Vector a0 = repeat_four(a + row * a_stride);
      const Vector a1 = repeat_four(a + row * a_stride + 4);
      WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
        const int32_t* weights = b + v * kLanes;
        sums[row][v] = Step::add_eight(sums[row][v], a0, a1, hn::LoadU(Tag(), weights),
                                       hn::LoadU(Tag(), weights + kWidth));
      }
    }
  }
}

template <class Step>
constexpr bool kCanSpill = !std::is_same_v<Step, DotStep>;

/// The tiles of a panel share the fetching of the next one.
struct Lookahead {
  uintptr_t next;
  int64_t advance;  ///< At each step.
};

template <class Step, int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const uint8_t* a, int64_t a_stride, const Panel& panel, Lookahead& lookahead,
                                int32_t* block) {
  Vector sums[kRows][kVectors];
  WEFT_UNROLLED for (auto& row : sums) { WEFT_UNROLLED for (Vector& sum : row) sum = hn::Zero(Tag()); }
  auto [next, advance] = lookahead;
  for (int64_t i = 0; i < panel.step_count; ++i, next += advance) {
    fetch_line<Cache::kL2>(next);
    take_step<Step>(a + i * kIntegerStepRows, a_stride, panel.steps + i * kStepWords,
                    panel.step_count * kStepWords, sums);
  }
  lookahead.next = next;
  for (int64_t i = 0; kCanSpill<Step> && i < panel.spill_count; ++i) {
    take_step<Step>(a + panel.spill_places[i] * kIntegerStepRows, a_stride, panel.spills + i * kStepWords, 0,
                    sums);
  }
  WEFT_UNROLLED for (int row = 0; row < kRows; ++row) {
    WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[row][v], Tag(), block + row * kIntegerBlock + v * kLanes);
    }
  }
}

template <class Step, int kVectors>
void multiply_panel(const IntegerGemm& p, const Panel& panel, int32_t* block) {
  constexpr int64_t kStepBytes = kStepWords * sizeof(int32_t);
  Lookahead lookahead{
      reinterpret_cast<uintptr_t>(panel.steps + panel.step_count * kStepWords),
      std::min(kLineBytes, hwy::DivCeil(kStepBytes, std::max<int64_t>(1, p.rows / kTileRows)))};
  for (int64_t row = 0; row < p.rows;) {
    const int64_t rows = p.rows - row >= kTileRows ? kTileRows : p.rows - row >= 4 ? 4 : 1;
    const auto tile = rows == kTileRows ? multiply_tile<Step, kTileRows, kVectors>
                      : rows == 1       ? multiply_tile<Step, 1, kVectors>
                                        : multiply_tile<Step, 4, kVectors>;
    tile(p.a + row * p.a_stride, p.a_stride, panel, lookahead, block + row * kIntegerBlock);
    row += rows;
  }
}

/// Two panels at once, which takes fewer loads for each GEMM.
void multiply_panel_pair(const IntegerGemm& p, const Panel& panel, int32_t* block) {
  constexpr std::array kTiles{multiply_tile<DotStep, 4, 4>, multiply_tile<DotStep, 5, 4>,
                              multiply_tile<DotStep, 6, 4>};
  constexpr int64_t kStepBytes = 2 * kStepWords * sizeof(int32_t);
  int64_t tiles = hwy::DivCeil(p.rows, 6);
  Lookahead lookahead{reinterpret_cast<uintptr_t>(panel.steps + 2 * panel.step_count * kStepWords),
                      std::min(kLineBytes, hwy::DivCeil(kStepBytes, tiles))};
  for (int64_t row = 0; row < p.rows; --tiles) {
    const int64_t rows = std::clamp<int64_t>(p.rows - row - 6 * (tiles - 1), 4, 6);
    kTiles[rows - 4](p.a + row * p.a_stride, p.a_stride, panel, lookahead, block + row * kIntegerBlock);
    row += rows;
  }
}

const int32_t* words(const std::byte* packed, int64_t offset) {
  return reinterpret_cast<const int32_t*>(packed + offset);
}

/// Fills `block` with the products, before any zero point.
template <class Step>
void multiply_panels(const IntegerGemm& p, const IntegerPacking& packing, const std::byte* packed,
                     int32_t* block) {
  for (int64_t column = 0; column < p.columns; column += kWidth) {
    const int64_t index = (p.first_column + column) / kWidth;
    const int32_t* first_spill = words(packed, packing.first_spills) + index;
    const Panel panel{words(packed, 0) + index * packing.steps * kStepWords, packing.steps,
                      words(packed, packing.spill_steps) + first_spill[0] * kStepWords,
                      words(packed, packing.spill_places) + first_spill[0], first_spill[1] - first_spill[0]};
    if (std::is_same_v<Step, DotStep> && kTileRows == 8 && p.rows >= 8 && p.columns - column > 3 * kLanes) {
      multiply_panel_pair(p, panel, block + column);
      column += kWidth;
      continue;
    }
    (p.columns - column > kLanes ? multiply_panel<Step, 2> : multiply_panel<Step, 1>)(p, panel,
                                                                                      block + column);
  }
}

/// The same on the matrix unit. Returns false if that cannot take the GEMM.
bool multiply_tiles(const IntegerGemm& p, const IntegerPacking& packing, const std::byte* packed,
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
  const hn::ScalableTag<uint64_t> longs;
  auto sums = hn::Zero(longs);
  int64_t i = 0;
  for (; i + kBytes <= n; i += kBytes) sums += hn::SumsOf8(hn::LoadU(ByteTag(), a + i));
  uint64_t sum = hn::GetLane(hn::SumOfLanes(longs, sums));
  for (; i < n; ++i) sum += a[i];
  return static_cast<int32_t>(sum - n * zero_point);
}

/// Σ (a - za)(b - zb) = Σ ab - za·Σ b - zb·Σ (a - za). What is the same for all rows is left in `offsets`.
void apply_zero_points(const IntegerGemm& p, const IntegerPacking& packing, const std::byte* packed,
                       int32_t* block, int32_t* offsets) {
  const int32_t* column_sums = words(packed, packing.column_sums) + p.first_column;
  const int32_t* zero_points = words(packed, packing.zero_points) + p.first_column;
  const int32_t first_point = p.a_zero_points.as_unsigned(0, 0);
  const Vector factor = hn::Set(Tag(), unsigned_shift() - first_point);
  Vector any_point = hn::Zero(Tag());
  for (int64_t j = 0; j < p.columns; j += kLanes) {
    hn::StoreU(factor * hn::LoadU(Tag(), column_sums + j), Tag(), offsets + j);
    any_point |= hn::LoadU(Tag(), zero_points + j);
  }
  const bool symmetric = hn::AllTrue(Tag(), any_point == hn::Zero(Tag()));
  if (symmetric && p.a_zero_points.row_stride == 0) return;
  for (int64_t row = 0; row < p.rows; ++row, block += kIntegerBlock) {
    const uint8_t a_point = p.a_zero_points.as_unsigned(row, 0);
    const Vector row_sum =
        hn::Set(Tag(), symmetric ? 0 : centred_sum(p.a + row * p.a_stride, packing.rows, a_point));
    for (int64_t j = 0; j < p.columns; j += kLanes) {
      const Vector excess = hn::Set(Tag(), a_point - first_point) * hn::LoadU(Tag(), column_sums + j) +
                            row_sum * hn::LoadU(Tag(), zero_points + j);
      hn::StoreU(hn::LoadU(Tag(), block + j) - excess, Tag(), block + j);
    }
  }
}

/// Each piece may run on, into what the next one writes.
template <int64_t kPiece>
void gather_in_pieces(const PatchRuns p, int64_t rows, uint8_t* patches, int64_t stride) {
  const hn::CappedTag<uint8_t, kPiece> d;
  constexpr int64_t kStep = hn::MaxLanes(d);
  const int64_t length = kPiece < PatchRuns::kOvershoot ? kPiece : p.run_bytes;
  for (int64_t row = 0; row < rows; ++row, patches += stride) {
    const uint8_t* start = p.image + p.row_offsets[row];
    uint8_t* to = patches;
    for (const int64_t run : p.run_offsets) {
      for (int64_t i = 0; i < length; i += kStep) hn::StoreU(hn::LoadU(d, start + run + i), d, to + i);
      to += p.run_bytes;
    }
  }
}

}  // namespace

void multiply_block(const IntegerGemm& problem, const IntegerPacking& packing, const std::byte* packed) {
  alignas(64) std::array<int32_t, kIntegerBlock * kIntegerBlock> block;
  if (has_byte_dot_product()) {
    if (!multiply_tiles(problem, packing, packed, block.data()))
      multiply_panels<DotStep>(problem, packing, packed, block.data());
  } else if (packing.spills == IntegerPacking::kWhole) {
    multiply_panels<WideningStep>(problem, packing, packed, block.data());
  } else if (packing.terms == 2) {
    multiply_panels<PairStep>(problem, packing, packed, block.data());
  } else {
    multiply_panels<ShortStep>(problem, packing, packed, block.data());
  }
  alignas(64) std::array<int32_t, kIntegerBlock> offsets;
  apply_zero_points(problem, packing, packed, block.data(), offsets.data());
  store_integer_sums(block.data(), offsets.data(), problem.rows, problem.columns, problem.output);
}

void gather_patches(const PatchRuns& p, int64_t rows, uint8_t* patches, int64_t stride) {
  (p.run_bytes <= 16   ? gather_in_pieces<16>
   : p.run_bytes <= 32 ? gather_in_pieces<32>
                       : gather_in_pieces<PatchRuns::kOvershoot>)(p, rows, patches, stride);
}

}  // namespace weft::simd::HWY_NAMESPACE::bytes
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
  return has_sdot();
#endif
}

}  // namespace

bool has_byte_dot_product() {
  return made_once([] { return detect_byte_dot_product(); });
}

void multiply_integers(const IntegerGemm& problem, const IntegerPacking& packing, const std::byte* packed) {
  WEFT_SIMD_DISPATCH(bytes::multiply_block)(problem, packing, packed);
}

void gather_patches(const PatchRuns& runs, int64_t rows, uint8_t* patches, int64_t stride) {
  WEFT_SIMD_DISPATCH(bytes::gather_patches)(runs, rows, patches, stride);
}

}  // namespace weft::simd
#endif
