#include "ops/simd/integer/amx.h"

#include "os/fork.h"
#include "os/processors.h"

#if defined(__x86_64__)
#include <cpuid.h>

#include <algorithm>
#include <array>

#include "base/checked.h"
#include "ops/core/loops/dispatch.h"
#include "ops/core/loops/prefetch.h"

namespace weft::simd {
namespace {

constexpr int64_t kTallestTile = AmxTiles::kMostRows;
constexpr int64_t kTileBytes = 64;  // Of one row. That is also the depth that a product of two tiles covers.
constexpr int64_t kTileColumns = 16;
constexpr int64_t kPanelColumns = 2 * kTileColumns;
// Smaller GEMMs are quicker with VNNI.
constexpr int64_t kFewestRows = 12;
constexpr int64_t kLeastDepth = 2 * kTileBytes;

/// The eight registers: two tiles of a, two of b, and the four GEMMs.
enum Tile : uint8_t { kTopLeft, kTopRight, kBottomLeft, kBottomRight, kTop, kBottom, kLeft, kRight };

// In assembly, because GCC's intrinsics do not tell it what memory they touch.

template <Tile kTile>
void load(const void* from, int64_t stride) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
}

template <Tile kTile>
void store(void* to, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(to), "r"(stride), "i"(kTile) : "memory");
}

template <Tile kTile>
void clear() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
}

template <Tile kSums, Tile kA, Tile kB>
void add_product() {
  asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kA), "i"(kB));
}

/// The same with the signed bytes in a, and one tile of b loaded first.
template <Tile kSums, Tile kB>
void add_signed_product(const uint8_t* b, int64_t stride) {
  load<kB>(b + int64_t{kSums} * kTileBytes, stride);
  asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kTop), "i"(kB));
}

/// Two bands of rows of a, each as high as a tile.
struct Bands {
  const uint8_t* top;
  const uint8_t* bottom;
  int64_t stride;
};

void take_step(const Bands& a, int64_t k, const int8_t* b) {
  load<kTop>(a.top + k, a.stride);
  load<kLeft>(b, 2 * kTileBytes);
  add_product<kTopLeft, kTop, kLeft>();
  load<kRight>(b + kTileBytes, 2 * kTileBytes);
  add_product<kTopRight, kTop, kRight>();
  load<kBottom>(a.bottom + k, a.stride);
  add_product<kBottomLeft, kBottom, kLeft>();
  add_product<kBottomRight, kBottom, kRight>();
}

void clear_sums() {
  clear<kTopLeft>();
  clear<kTopRight>();
  clear<kBottomLeft>();
  clear<kBottomRight>();
}

void store_sums(int32_t* top, int32_t* bottom, int64_t stride) {
  const int64_t bytes = stride * static_cast<int64_t>(sizeof(int32_t));
  store<kTopLeft>(top, bytes);
  store<kTopRight>(top + kTileColumns, bytes);
  store<kBottomLeft>(bottom, bytes);
  store<kBottomRight>(bottom + kTileColumns, bytes);
}

/// Fetches a range of memory in equal portions. Memory delivers most to several streams side by side.
class Lookahead {
 public:
  Lookahead(uintptr_t start, int64_t bytes, int64_t portions)
      : next_(start), lines_(ceil_div(bytes, portions * kStreams * kLineBytes)), spacing_(bytes / kStreams) {}

  void fetch_portion() {
    for (int64_t line = 0; line < lines_; ++line, next_ += kLineBytes) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kStreams; ++i) fetch_line<Cache::kL2>(next_ + i * spacing_);
    }
  }

 private:
  static constexpr int64_t kStreams = 4;

  uintptr_t next_;
  int64_t lines_;  ///< Of each stream in one portion.
  int64_t spacing_;
};

bool may_use_amx() {
  constexpr unsigned kTilesAndBytes = 3U << 24;
  unsigned features = 0;
  unsigned ignored = 0;
  return active_target() == Target::kAvx512 &&
         __get_cpuid_count(7, 0, &ignored, &ignored, &ignored, &features) != 0 &&
         (features & kTilesAndBytes) == kTilesAndBytes && request_amx();
}

}  // namespace

bool suits_amx(int64_t rows, int64_t depth) {
  if (rows < kFewestRows || depth < kLeastDepth) return false;
  return made_once([] { return may_use_amx(); });
}

AmxTiles::AmxTiles(int64_t rows, int64_t depth) : depth_(depth) {
  struct alignas(64) {
    uint8_t palette = 1;
    std::array<uint8_t, 15> reserved{};
    std::array<uint16_t, 16> row_bytes{};
    std::array<uint8_t, 16> rows{};
  } shapes;
  const int64_t step = std::min(depth, kTileBytes);
  for (int tile = kTopLeft; tile <= kRight; ++tile) {
    shapes.row_bytes[tile] = tile == kTop || tile == kBottom ? step : kTileBytes;
    shapes.rows[tile] = tile < kLeft ? rows : step / 4;
  }
  asm volatile("ldtilecfg %0" : : "m"(shapes));
}

AmxTiles::~AmxTiles() { asm volatile("tilerelease"); }

// The four tiles of sums lie side by side here.
void AmxTiles::multiply_block(const int8_t* a, int64_t a_stride, const uint8_t* b, int32_t* sums) const {
  constexpr int64_t kStride = 4 * kBlockColumns;
  clear_sums();
  for (int64_t k = 0; k < depth_; k += kTileBytes, b += kTileBytes * kBlockColumns) {
    load<kTop>(a + k, a_stride);
    add_signed_product<kTopLeft, kLeft>(b, kStride);
    add_signed_product<kTopRight, kRight>(b, kStride);
    add_signed_product<kBottomLeft, kLeft>(b, kStride);
    add_signed_product<kBottomRight, kRight>(b, kStride);
  }
  store_sums(sums, sums + kPanelColumns, kBlockColumns);
}

// Nothing outside the matrices is touched, because the last tiles overlap those before them. Rows that are
// covered twice get the same sums twice. Along the depth, the overlap is zeros in a copy of a.
void multiply_on_amx(const AmxGemm& p) {
  const int64_t height = std::min(kTallestTile, ceil_div(p.rows, 2));
  const int64_t rest = p.depth % kTileBytes;
  alignas(64) std::array<uint8_t, 2 * kTallestTile * kTileBytes> copy;
  const Bands ends{copy.data(), copy.data() + height * kTileBytes, kTileBytes};
  if (rest > 0) copy.fill(0);
  Lookahead lookahead(reinterpret_cast<uintptr_t>(p.b) + p.fetch_from, p.fetch_bytes,
                      ceil_div(p.rows, 2 * height) * p.panels * (p.depth / kTileBytes));
  const AmxTiles tiles(height, kTileBytes);
  for (int64_t row = 0; row < p.rows; row += 2 * height) {
    const int64_t top = std::min(row, p.rows - height);
    const int64_t bottom = std::min(row + height, p.rows - height);
    const Bands bands{p.a + top * p.a_stride, p.a + bottom * p.a_stride, p.a_stride};
    for (int64_t i = 0; i < 2 * height && rest > 0; ++i) {
      const uint8_t* end = p.a + (i < height ? top + i : bottom + i - height) * p.a_stride + p.depth;
      std::copy(end - rest, end, copy.data() + (i + 1) * kTileBytes - rest);
    }
    for (int64_t column = 0; column < p.panels * kPanelColumns; column += kPanelColumns) {
      const int8_t* panel = p.b + column * p.depth;
      clear_sums();
      for (int64_t k = 0; k < p.depth - rest; k += kTileBytes) {
        take_step(bands, k, panel + k * kPanelColumns);
        lookahead.fetch_portion();
      }
      if (rest > 0) take_step(ends, 0, panel + (p.depth - kTileBytes) * kPanelColumns);
      store_sums(p.sums + top * p.sums_stride + column, p.sums + bottom * p.sums_stride + column,
                 p.sums_stride);
    }
  }
}

}  // namespace weft::simd
#endif
