#include "ops/blas/sgemm.h"

#include <algorithm>

namespace weft {
namespace {

/// Below this many multiply-adds, handing a task to another thread costs more than it saves.
constexpr double kSmallestTask = 64 * 1024;
/// Up to this many rows, reading b once per row beats packing it.
constexpr int64_t kVectorRows = 2;
constexpr int64_t kCacheLineFloats = 16;

enum class Method : uint8_t { kPacked, kPackAsNeeded, kRowByRow };

Method method_for(const Sgemm& p) {
  if (p.packed_b != nullptr || p.k == 0) return Method::kPacked;
  const bool walkable = p.b.row_stride == 1 || p.b.column_stride == 1;
  return p.m <= kVectorRows && walkable ? Method::kRowByRow : Method::kPackAsNeeded;
}

/// A matrix times a column is computed as a row times a matrix, which wastes no vector lanes.
Sgemm oriented(const Sgemm& p) {
  const bool column_is_contiguous =
      p.c_stride == 1 && (p.epilogue.residual == nullptr || p.epilogue.residual_stride == 1);
  if (p.n != 1 || p.packed_b != nullptr || p.epilogue.bias != nullptr || !column_is_contiguous) return p;
  return {1, p.m, p.k, p.b.transposed(), p.a.transposed(), nullptr, p.c, p.m, p.epilogue};
}

int64_t floats_to_copy_a(const Sgemm& p) {
  return p.a.column_stride == 1 ? 0 : round_up(checked_mul(p.m, p.k), kCacheLineFloats);
}

/// The part of b that is packed at a time: small if it is used once, so that it stays in the cache.
struct Chunk {
  explicit Chunk(const Sgemm& p) {
    const bool reused = p.m > GemmSplit::kMaxRows;
    const int64_t floats = reused ? 256 * 1024 : 48 * 1024;
    // With few rows in a, reading b is much of the work, and that wants long runs of it.
    // But a sum of very many chunks would drift.
    const int64_t shallow =
        std::max(std::clamp<int64_t>(4 * p.m, 64, 256), std::min<int64_t>(p.k / 256, 1024));
    const int64_t deepest = reused || p.b.column_stride != 1 ? 1024 : shallow;
    depth = ceil_div(p.k, ceil_div(p.k, deepest));
    width = round_up(std::clamp<int64_t>(floats / depth, 1, p.n), simd::panel_width());
  }

  int64_t depth = 0;
  int64_t width = 0;
};

int64_t floats_to_pack_b(const Sgemm& p) {
  if (method_for(p) != Method::kPackAsNeeded) return 0;
  const Chunk chunk(p);
  return round_up(chunk.depth * chunk.width, kCacheLineFloats);
}

void multiply_packed(const Sgemm& p) {
  const GemmSplit split(p.m, p.n, p.k, 1);
  for (int64_t task = 0; task < split.tasks(); ++task) {
    const GemmSplit::Piece piece = split.piece(task);
    simd::multiply({piece.rows, p.n, p.k, p.a.from(piece.row, 0).data, p.a.row_stride, p.packed_b,
                    p.c + piece.row * p.c_stride, p.c_stride, p.epilogue.from(piece.row, 0)});
  }
}

void multiply_packing(const Sgemm& p, const Chunk& chunk, float* panels) {
  for (int64_t column = 0; column < p.n; column += chunk.width) {
    const int64_t columns = std::min(chunk.width, p.n - column);
    float* c = p.c + column;
    for (int64_t k = 0; k < p.k; k += chunk.depth) {
      const int64_t depth = std::min(chunk.depth, p.k - k);
      simd::pack_panels(p.b.from(k, column), depth, columns, panels);
      multiply_packed({p.m,
                       columns,
                       depth,
                       p.a.from(0, k),
                       {},
                       panels,
                       c,
                       p.c_stride,
                       p.epilogue.from(0, column).for_partial_sum(k == 0, k + depth == p.k, c, p.c_stride)});
    }
  }
}

/// The rows of a must be contiguous by now.
void multiply_piece(const Sgemm& whole, const GemmSplit::Piece& piece, float* panels) {
  Sgemm p = whole;
  p.m = piece.rows;
  p.n = piece.columns;
  p.a = whole.a.from(piece.row, 0);
  p.c += piece.row * p.c_stride + piece.column;
  p.epilogue = whole.epilogue.from(piece.row, piece.column);
  const Method method = method_for(whole);
  if (method == Method::kPacked) {
    p.packed_b += piece.column * p.k;
    return multiply_packed(p);
  }
  p.b = whole.b.from(0, piece.column);
  if (method == Method::kPackAsNeeded) return multiply_packing(p, Chunk(whole), panels);
  for (int64_t i = 0; i < p.m; ++i)
    simd::multiply_vector(p.a.from(i, 0).data, p.b, p.k, p.n, p.c + i * p.c_stride, p.epilogue.from(i, 0));
}

void multiply_on(Workers& workers, Sgemm p, float* scratch) {
  if (p.a.column_stride != 1 && p.k > 0) {
    const int64_t rows_per_task = round_up(ceil_div(32 * 1024, p.k), kCacheLineFloats);
    workers.parallel_ranges(p.m, rows_per_task, [&](int64_t begin, int64_t end, int) {
      simd::copy_matrix(p.a.from(begin, 0), end - begin, p.k, scratch + begin * p.k, p.k);
    });
    const float* copy = scratch;
    scratch += floats_to_copy_a(p);
    p.a = {copy, p.k, 1};
  }
  // Each task packs its own columns of b, so tall tasks pack less.
  const int64_t panel_floats = floats_to_pack_b(p);
  const int threads = workers.threads();
  const GemmSplit split(p.m, p.n, p.k, threads, panel_floats > 0 ? p.m : GemmSplit::kMaxRows);
  if (split.tasks() == 1) return multiply_piece(p, split.piece(0), scratch);
  workers.parallel_for(split.tasks(), [&](int64_t task, int worker) {
    multiply_piece(p, split.piece(task), scratch + worker * panel_floats);
  });
}

}  // namespace

GemmSplit::GemmSplit(int64_t m, int64_t n, int64_t k, int threads, int64_t max_rows)
    : m_(m), n_(n), down_(ceil_div(m, max_rows)) {
  // A GEMM of few rows is as slow as fetching b, which takes about as long as a full tile's arithmetic.
  const double work =
      static_cast<double>(std::max(m, simd::kTileRows)) * static_cast<double>(n) * static_cast<double>(k);
  if (threads == 1 || work < 2 * kSmallestTask) return;
  // Several tasks for each thread let the others make up for one that is held back.
  const int64_t per_thread = work >= 256 * kSmallestTask * threads ? 4 : 1;
  const auto wanted =
      static_cast<int64_t>(std::min(static_cast<double>(threads * per_thread), work / kSmallestTask));
  const int64_t tiles = ceil_div(m, simd::kTileRows);
  const int64_t panels = ceil_div(n, simd::panel_width());
  if (m > n) {
    down_ = std::min(tiles, round_up(std::max(down_, wanted), std::min<int64_t>(threads, wanted)));
    across_ = std::min(panels, ceil_div(wanted, down_));
  } else {
    across_ = std::min(panels, round_up(ceil_div(wanted, down_), std::min<int64_t>(threads, wanted)));
    down_ = std::min(tiles, std::max(down_, ceil_div(wanted, across_)));
  }
}

GemmSplit::Piece GemmSplit::piece(int64_t task) const {
  const auto boundary = [](int64_t index, int64_t parts, int64_t size, int64_t unit) {
    const int64_t units = ceil_div(size, unit);
    return std::min(size, (index * (units / parts) + index * (units % parts) / parts) * unit);
  };
  const int64_t i = task % down_;
  const int64_t j = task / down_;
  const int64_t row = boundary(i, down_, m_, simd::kTileRows);
  const int64_t column = boundary(j, across_, n_, simd::panel_width());
  return {row, boundary(i + 1, down_, m_, simd::kTileRows) - row, column,
          boundary(j + 1, across_, n_, simd::panel_width()) - column};
}

void sgemm(KernelContext& c, const Sgemm& problem) {
  if (problem.m == 0 || problem.n == 0) return;
  const Sgemm p = oriented(problem);
  multiply_on(c.workers(), p,
              c.scratch<float>(checked_add(floats_to_copy_a(p), c.threads() * floats_to_pack_b(p))));
}

int64_t sgemm_serial_scratch(const Sgemm& problem) {
  if (problem.m == 0 || problem.n == 0) return 0;
  const Sgemm p = oriented(problem);
  return checked_add(floats_to_copy_a(p), floats_to_pack_b(p));
}

void sgemm_serial(const Sgemm& problem, float* scratch) {
  if (problem.m == 0 || problem.n == 0) return;
  Workers caller;
  multiply_on(caller, oriented(problem), scratch);
}

}  // namespace weft
