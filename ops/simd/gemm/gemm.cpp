#include "ops/simd/gemm/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "ops/core/loops/checkpoint.h"
#include "ops/core/loops/prefetch.h"
#include "ops/simd/cache.h"
#include "ops/simd/gemm/weight_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/gemm/gemm.cpp"
#include "ops/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

// A tile's rows of a stay in the L1 cache while a block of b streams past from the second. That
// cache also has to hold the next block, which is fetched meanwhile.
constexpr int64_t kBlockDepth = 1024;
// A pointwise program runs after this many rows, which are then still near.
constexpr int64_t kSweepRows = 8 * kTileRows;
// The most rows between two checkpoints.
constexpr int64_t kTallestStack = 128 * kTileRows;
// Fewer sums than this cannot hide the latency of a multiply-add.
constexpr int kSumsInFlight = 8;
// The steps along k in one turn of the loop. A core whose other thread is busy issues half as many
// instructions, and then narrow tiles cannot afford to count and prefetch at every step.
constexpr int kUnroll = kPanelVectors == 2 ? 4 : 1;
constexpr int64_t kPanelRowBytes = kPanelWidth * sizeof(float);
// Each vector is a cache line of its own.
constexpr bool kWideTiles = kLanes * sizeof(float) == kLineBytes;

/// For sizes. Before Ice Lake, a few 64-bit divisions take as long as a small GEMM.
HWY_INLINE int64_t quotient(int64_t a, int64_t b) {
  if (b == 1) return a;
  if (a <= b) return a == b ? 1 : 0;
  return a <= UINT32_MAX ? static_cast<uint32_t>(a) / static_cast<uint32_t>(b) : a / b;
}

HWY_INLINE int64_t quotient_up(int64_t a, int64_t b) { return quotient(a + b - 1, b); }

int64_t panels_per_block(int64_t depth) {
  return std::max<int64_t>(1, quotient(l2_cache_bytes() / 4 / kPanelRowBytes, depth));
}

/// The part of a GEMM that one cache block of b contributes.
struct Block {
  const float* a;
  int64_t a_stride;
  const int64_t* row_offsets;
  std::span<const int64_t> run_offsets;
  int64_t run_length;
  const float* b;
  int64_t panel_stride;
  uintptr_t next_block;
  int64_t next_panel_bytes;
  int64_t prefetch_step;  ///< The bytes of it to fetch at each step along k.

  [[nodiscard]] int64_t depth() const { return std::ssize(run_offsets) * run_length; }
};

/// Fetches one tile's share of the next block, a little in each turn of the loop over k.
template <int kRows>
class Lookahead {
 public:
  HWY_INLINE Lookahead(const Block& block, uintptr_t start)
      : next_(start),
        advance_(kUnroll * block.prefetch_step),
        fetches_most_(advance_ > kUsualLines * kLineBytes) {
    if (!kWideTiles || !fetches_most_) return;
    // Wide tiles that fetch this much wait for memory, which delivers most to several streams side by side.
    advance_ = hwy::DivCeil(advance_, kMostLines);
    spacing_ = advance_ * block.depth();
  }

  HWY_INLINE void fetch() {
    fetch_lines<0, kUsualLines>();
    if (HWY_UNLIKELY(fetches_most_)) fetch_lines<kUsualLines, kMostLines>();
    next_ += advance_;
  }

 private:
  // Short tiles come in few rows, so each has more to fetch: at most, as much as it reads.
  static constexpr int kUsualLines = kRows <= 4 && !kWideTiles ? 2 : 1;
  static constexpr int kMostLines = kUnroll * kPanelRowBytes / kLineBytes;

  template <int kFirst, int kEnd>
  HWY_INLINE void fetch_lines() const {
    WEFT_UNROLLED for (int i = kFirst; i < kEnd; ++i) fetch_line<Cache::kL2>(next_ + i * spacing_);
  }

  uintptr_t next_;
  int64_t advance_;
  bool fetches_most_;
  int64_t spacing_ = kLineBytes;
};

/// A grid of equal tiles, and where its results go.
struct Grid {
  int64_t row;
  int64_t column;
  int64_t tiles_down;
  int64_t tiles_across;
  float* c;  ///< Like the epilogue, this starts at (row, column).
  int64_t c_stride;
  Epilogue epilogue;
};

template <int kRows, int kVectors>
struct Tile {
  using Rows = std::array<const float*, kRows>;

  Vector sums[kRows][kVectors];  // NOLINT(*-avoid-c-arrays): vector types lose their attributes in std::array

  HWY_INLINE Tile() {
    WEFT_UNROLLED for (auto& row : sums) { WEFT_UNROLLED for (Vector& sum : row) sum = zeros(); }
  }

  template <class Function>
  HWY_INLINE void update(const Function& function) {
    WEFT_UNROLLED for (int r = 0; r < kRows; ++r) {
      WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[r][v] = function(sums[r][v], r, v * kLanes);
    }
  }

  /// Adds the products of one column of a and one row of b.
  HWY_INLINE void step(const Rows& rows, int64_t k, const float* b, int64_t panel_stride) {
    WEFT_UNROLLED for (int r = 0; r < kRows; ++r) {
      const Vector a = splat(rows[r][k]);
      WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) {
        const Vector weights = load(b + v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes);
        if constexpr (kRows == 1) {
          sums[r][v] = hn::MulAdd(a, weights, sums[r][v]);  // The load can be part of this instruction.
        } else {
          add_product(sums[r][v], a, weights);
        }
      }
    }
  }

  /// The processor does not bring four lines a step from the L2 cache in time by itself.
  static HWY_INLINE void fetch_coming_row(const float* b) {
    constexpr int64_t kStepsAhead = 8;
    const uintptr_t row = reinterpret_cast<uintptr_t>(b) + kStepsAhead * kPanelRowBytes;
    WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) fetch_line<Cache::kL1>(row + v * kLineBytes);
  }

  HWY_INLINE void accumulate(const Block& block, const Rows& rows, const float* b, uintptr_t ahead) {
    const int64_t panel_stride = block.panel_stride;
    if constexpr (kWideTiles && kVectors <= 2) {
      // Such a tile has no loads to spare for fetching.
      for (const int64_t first : block.run_offsets) {
#pragma GCC unroll 4
        for (int64_t k = first; k < first + block.run_length; ++k, b += kPanelWidth)
          step(rows, k, b, panel_stride);
      }
      return;
    }
    Lookahead<kRows> lookahead(block, ahead);
    for (int64_t k : block.run_offsets) {
      const int64_t end = k + block.run_length;
      for (; k <= end - kUnroll; k += kUnroll, b += kUnroll * kPanelWidth) {
        if constexpr (kRows > 2) lookahead.fetch();
        if constexpr (kRows > 2 && kWideTiles) fetch_coming_row(b);
        WEFT_UNROLLED for (int i = 0; i < kUnroll; ++i) step(rows, k + i, b + i * kPanelWidth, panel_stride);
      }
      for (; kUnroll > 1 && k < end; ++k, b += kPanelWidth) step(rows, k, b, panel_stride);
    }
  }

  HWY_INLINE void store_results(const Grid& grid, int64_t row, int64_t column) {
    const Epilogue& epilogue = grid.epilogue;
    if (epilogue.alpha != 1) {
      const Vector alpha = splat(epilogue.alpha);
      update([&](Vector sum, int64_t, int64_t) HWY_ATTR { return hn::Mul(sum, alpha); });
    }
    if (epilogue.bias != nullptr) {
      const float* bias = epilogue.bias + column;
      update([&](Vector sum, int64_t, int64_t j) HWY_ATTR { return hn::Add(sum, load(bias + j)); });
    }
    if (epilogue.residual != nullptr) {
      const int64_t stride = epilogue.residual_stride;
      const float* residual = epilogue.residual + row * stride + column;
      const Vector beta = splat(epilogue.beta);
      update([&](Vector sum, int64_t i, int64_t j)
                 HWY_ATTR { return hn::MulAdd(beta, load(residual + i * stride + j), sum); });
    }
    if (epilogue.activation.clips()) {
      const Clip clip(epilogue.activation);
      update([&](Vector sum, int64_t, int64_t) HWY_ATTR { return clip.raised(sum); });
      if (epilogue.activation.high != kInfinity)
        update([&](Vector sum, int64_t, int64_t) HWY_ATTR { return clip.lowered(sum); });
    }
    const int64_t stride = grid.c_stride;
    float* c = grid.c + row * stride + column;
    update([&](Vector sum, int64_t i, int64_t j) HWY_ATTR {
      store(sum, c + i * stride + j);
      return sum;
    });
  }
};

template <int kRows, int kVectors>
void multiply_grid(const Block& block, const Grid& grid) {
  constexpr int64_t kPanels = std::max(1, kVectors / kPanelVectors);
  const float* first_panel = block.b + grid.column / kPanelWidth * block.panel_stride;
  for (int64_t i = 0; i < grid.tiles_down * kRows; i += kRows) {
    typename Tile<kRows, kVectors>::Rows rows;
    WEFT_UNROLLED for (int r = 0; r < kRows; ++r) {
      const int64_t row = grid.row + i + r;
      rows[r] = block.a + (block.row_offsets != nullptr ? block.row_offsets[row] : row * block.a_stride);
    }
    // Each row of tiles fetches its share of the next block.
    const int64_t share = (grid.row + i + kTileRows - 1) / kTileRows;
    const uintptr_t ahead = block.next_block + grid.column / kPanelWidth * block.next_panel_bytes +
                            share * block.depth() * block.prefetch_step;
    for (int64_t j = 0; j < grid.tiles_across; ++j) {
      const float* b = first_panel + j * kPanels * block.panel_stride;
      Tile<kRows, kVectors> tile;
      tile.accumulate(block, rows, b, ahead + j * kPanels * block.next_panel_bytes);
      tile.store_results(grid, i, j * kVectors * kLanes);
    }
  }
}

using GridKernel = void (*)(const Block&, const Grid&);

GridKernel grid_kernel(int64_t rows, int64_t vectors) {
  static constexpr auto kKernels = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array<GridKernel, sizeof...(kIndex)>{
        &multiply_grid<kIndex / kPanelVectors + 1, kIndex % kPanelVectors + 1>...};
  }(std::make_integer_sequence<int, kTileRows * kPanelVectors>());
  return kKernels[(rows - 1) * kPanelVectors + vectors - 1];
}

/// Copies a row that ends within a vector.
HWY_INLINE void copy_ragged(const float* from, int64_t count, float* to) {
  if (count >= kLanes) {
    for (int64_t i = 0; i + kLanes < count; i += kLanes) store(load(from + i), to + i);
    return store(load(from + count - kLanes), to + count - kLanes);
  }
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(hn::MaskedLoad(hn::FirstN(Tag(), count), Tag(), from), hn::FirstN(Tag(), count), Tag(),
                   to);
#else
  WEFT_UNROLLED for (int64_t part = kLanes / 2; part > 0; part /= 2) {
    if ((count & part) == 0) continue;
    std::memcpy(to, from, part * sizeof(float));
    from += part;
    to += part;
  }
#endif
}

/// Computes tiles that end within a vector, through a buffer, so that nothing beyond the matrices is touched.
void multiply_ragged(const Block& block, const Grid& grid, int64_t rows, int64_t columns) {
  HWY_ALIGN std::array<float, kPanelWidth> bias{};
  HWY_ALIGN std::array<float, kTileRows * kPanelWidth> buffer{};
  const Epilogue& epilogue = grid.epilogue;
  Grid staged{grid.row, grid.column, 1, 1, buffer.data(), kPanelWidth, epilogue};
  if (epilogue.bias != nullptr) {
    std::copy_n(epilogue.bias, columns, bias.data());
    staged.epilogue.bias = bias.data();
  }
  if (epilogue.residual != nullptr) {
    staged.epilogue.residual = buffer.data();
    staged.epilogue.residual_stride = kPanelWidth;
  }
  const GridKernel kernel = grid_kernel(rows, hwy::DivCeil(columns, kLanes));
  for (int64_t i = 0; i < grid.tiles_down * rows; i += rows, staged.row += rows) {
    for (int64_t r = 0; r < rows && epilogue.residual != nullptr; ++r)
      copy_ragged(epilogue.residual + (i + r) * epilogue.residual_stride, columns, &buffer[r * kPanelWidth]);
    kernel(block, staged);
    for (int64_t r = 0; r < rows; ++r)
      copy_ragged(&buffer[r * kPanelWidth], columns, grid.c + (i + r) * grid.c_stride);
  }
}

/// Covers `columns` columns of the grid's rows with the widest tiles that fit.
void sweep(const Block& block, Grid grid, int64_t rows, int64_t columns) {
  const auto cover = [&](GridKernel kernel, int64_t width) {
    grid.tiles_across = quotient(columns, width);
    if (grid.tiles_across == 0) return;
    kernel(block, grid);
    const int64_t covered = grid.tiles_across * width;
    grid.column += covered;
    grid.c += covered;
    grid.epilogue = grid.epilogue.from(0, covered);
    columns -= covered;
  };
  if (rows == 1) cover(&multiply_grid<1, kSumsInFlight>, kSumsInFlight * kLanes);
  if (rows == 2) cover(&multiply_grid<2, kSumsInFlight / 2>, kSumsInFlight / 2 * kLanes);
  cover(grid_kernel(rows, kPanelVectors), kPanelWidth);
  if (columns % kLanes != 0) {
    multiply_ragged(block, grid, rows, columns);
  } else if (columns != 0) {
    cover(grid_kernel(rows, columns / kLanes), columns);
  }
}

/// Calls `visit(row, rows, tiles_down)` on stacks of equal tiles that together cover `m` rows. Heights differ
/// by one at most: 49 rows are 4·6 + 5·5, because a last tile of one row would idle.
template <class Visit>
HWY_INLINE void for_each_stack(int64_t m, int64_t tallest_tile, int64_t tallest_stack, const Visit& visit) {
  const int64_t tiles = quotient_up(m, tallest_tile);
  const int64_t height = quotient_up(m, tiles);
  const int64_t tall_rows = (m - tiles * (height - 1)) * height;
  for (int64_t row = 0; row < m;) {
    const int64_t rows = row < tall_rows ? height : height - 1;
    const int64_t tiles_down =
        quotient(std::min((row < tall_rows ? tall_rows : m) - row, tallest_stack), rows);
    visit(row, rows, tiles_down);
    row += tiles_down * rows;
  }
}

void multiply_block(const Block& block, int64_t m, int64_t n, float* c, int64_t c_stride,
                    const Epilogue& epilogue) {
  const bool has_program = epilogue.activation.program != nullptr;
  // Where panels are two vectors wide, a last single vector is too few sums. It joins the panel before.
  const bool ends_in_three = kPanelVectors == 2 && n % kPanelWidth == kLanes && n > kLanes && m > kTileRows;
  const int64_t columns = ends_in_three ? n - 3 * kLanes : n;
  const auto grid_at = [&](int64_t row, int64_t column, int64_t tiles_down) {
    return Grid{
        row, column, tiles_down, 1, c + row * c_stride + column, c_stride, epilogue.from(row, column)};
  };
  const auto activate = [&](const Grid& grid, int64_t rows, int64_t width) {
    epilogue.activation.run_program(grid.c, grid.tiles_down * rows, width, c_stride);
    checkpoint(std::max(grid.tiles_down * rows, kTileRows) * width * block.depth() / kMultiplyAddsPerWork);
  };
  if (columns > 0) {
    const int64_t stack = has_program || columns % kPanelWidth != 0 ? kSweepRows : kTallestStack;
    for_each_stack(m, kTileRows, stack, [&](int64_t row, int64_t rows, int64_t tiles_down) HWY_ATTR {
      const Grid grid = grid_at(row, 0, tiles_down);
      sweep(block, grid, rows, columns);
      activate(grid, rows, columns);
    });
  }
  if (!ends_in_three) return;
  for_each_stack(m, 4, kTallestStack, [&](int64_t row, int64_t rows, int64_t tiles_down) HWY_ATTR {
    const Grid grid = grid_at(row, columns, tiles_down);
    (rows == 4 ? multiply_grid<4, 3> : multiply_grid<3, 3>)(block, grid);
    activate(grid, rows, 3 * kLanes);
  });
}

/// The size of the parts when `total` is cut evenly into as few as are no larger than `limit`.
int64_t even_part(int64_t total, int64_t limit) { return quotient_up(total, quotient_up(total, limit)); }

/// With k = 0 the sums are empty, and only the epilogue is left.
void fill_with_epilogue(const Gemm& p) {
  for (int64_t i = 0; i < p.m; ++i) {
    const Epilogue row = p.epilogue.from(i, 0);
    for (int64_t j = 0; j < p.n; ++j) {
      p.c[i * p.c_stride + j] = (row.bias != nullptr ? row.bias[j] : 0) +
                                (row.residual != nullptr ? row.beta * row.residual[j] : 0);
    }
  }
  p.epilogue.activation.apply(p.c, p.m, p.n, p.c_stride);
}

/// The b of a GEMM, in either of its forms.
class Panels {
 public:
  HWY_INLINE explicit Panels(const Gemm& p)
      : narrow_(p.narrow_b),
        data_(are_narrow() ? narrow_.data : reinterpret_cast<const std::byte*>(p.packed_b)),
        column_bytes_(are_narrow() ? narrow_.layout->column_bytes()
                                   : std::max(p.k, p.packed_rows) * kFloatBytes) {}

  bool are_narrow() const { return narrow_.data != nullptr; }
  int64_t panel_bytes() const { return column_bytes_ * kPanelWidth; }
  int64_t row_bytes() const {
    return are_narrow() ? quotient_up(panel_bytes(), narrow_.layout->rows) : kPanelRowBytes;
  }

  uintptr_t address(int64_t row, int64_t column) const {
    const int64_t before = are_narrow() ? narrow_.layout->bytes_before(row) : row * kFloatBytes;
    return reinterpret_cast<uintptr_t>(data_) + column * column_bytes_ + before * kPanelWidth;
  }

  /// A cache block, whose panels are stride() apart.
  const float* floats(int64_t row, int64_t rows, int64_t column, int64_t columns) const {
    const std::byte* first = data_ + column * column_bytes_;
    if (!are_narrow()) return reinterpret_cast<const float*>(first) + row * kPanelWidth;
    simd::widen_weights(*narrow_.layout, first, hwy::DivCeil(columns, kPanelWidth), row, rows,
                        narrow_.workspace);
    return narrow_.workspace;
  }
  int64_t stride(int64_t rows) const {
    return are_narrow() ? rows * kPanelWidth : panel_bytes() / kFloatBytes;
  }

 private:
  static constexpr int64_t kFloatBytes = sizeof(float);

  NarrowPanels narrow_;
  const std::byte* data_;
  int64_t column_bytes_;
};

}  // namespace

int64_t widening_workspace_floats() { return std::max(panels_per_block(1), kBlockDepth) * kPanelWidth; }

void multiply(const Gemm& p) {
  if (p.m == 0 || p.n == 0) return;
  if (p.k == 0) return fill_with_epilogue(p);
  static constexpr std::array<int64_t, 1> kOneRun{0};
  const std::span<const int64_t> runs = p.run_offsets.empty() ? kOneRun : p.run_offsets;
  const int64_t run_length = quotient(p.k, std::ssize(runs));
  // A block is either several whole runs or a piece of one.
  const int64_t piece = even_part(run_length, kBlockDepth);
  const int64_t runs_per_block =
      piece < run_length ? 1 : even_part(std::ssize(runs), quotient(kBlockDepth, piece));
  const int64_t width =
      kPanelWidth * even_part(hwy::DivCeil(p.n, kPanelWidth), panels_per_block(piece * runs_per_block));
  // One or two rows wait for memory, which delivers most when several panels are read side by side.
  constexpr int64_t kWideTile = kSumsInFlight * kLanes;
  const Panels panels(p);
  const int64_t block_width = p.m > 2 || panels.are_narrow() ? width
                              : piece < p.k                  ? kWideTile
                                                             : hwy::RoundUpTo(width, kWideTile);
  const int64_t prefetch_step =
      p.b_is_cached ? 0 : quotient_up(panels.row_bytes(), hwy::DivCeil(p.m, kTileRows));

  for (int64_t column = 0; column < p.n; column += block_width) {
    const int64_t columns = std::min(block_width, p.n - column);
    const Epilogue epilogue = p.epilogue.from(0, column);
    for (int64_t k = 0; k < p.k;) {
      const int64_t run = quotient(k, run_length);
      const int64_t within = k - run * run_length;
      const auto block_runs = runs.subspan(run, std::min(runs_per_block, std::ssize(runs) - run));
      const int64_t length = std::min(piece, run_length - within);
      const int64_t end = k + length * std::ssize(block_runs);
      const bool leads_on = p.next_b != nullptr && column + columns == p.n;
      const uintptr_t next = end < p.k  ? panels.address(end, column)
                             : leads_on ? reinterpret_cast<uintptr_t>(p.next_b)
                                        : panels.address(0, hwy::RoundUpTo(column + columns, kPanelWidth));
      const Block block{.a = p.a + within,
                        .a_stride = p.a_stride,
                        .row_offsets = p.row_offsets,
                        .run_offsets = block_runs,
                        .run_length = length,
                        .b = panels.floats(k, end - k, column, columns),
                        .panel_stride = panels.stride(end - k),
                        .next_block = next,
                        .next_panel_bytes = panels.panel_bytes(),
                        .prefetch_step = prefetch_step};
      multiply_block(block, p.m, columns, p.c + column, p.c_stride,
                     epilogue.for_partial_sum(k == 0, end == p.k, p.c + column, p.c_stride));
      k = end;
    }
  }
}

int64_t panel_width() { return kPanelWidth; }

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::simd {

int64_t panel_width() { return WEFT_SIMD_DISPATCH(tile::panel_width)(); }

int64_t packed_size(int64_t k, int64_t n) { return k * hwy::DivCeil(n, panel_width()) * panel_width(); }

int64_t widening_workspace_floats() { return WEFT_SIMD_DISPATCH(tile::widening_workspace_floats)(); }

void multiply(const Gemm& problem) { WEFT_SIMD_DISPATCH(tile::multiply)(problem); }

}  // namespace weft::simd
#endif
