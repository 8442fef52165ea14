// float32 GEMMs on Weft's own kernels. Results do not depend on the number of threads.
#pragma once

#include <cstdint>

#include "ops/core/kernel_context.h"
#include "ops/simd/gemm/gemm.h"

namespace weft {

/// c = epilogue(a·b), where a is m×k, b is k×n, and the rows of c are contiguous.
struct Sgemm {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  simd::MatrixView a{};
  simd::MatrixView b{};
  const float* packed_b = nullptr;  ///< From simd::pack_panels. If not null, it is used in place of `b`.
  float* c = nullptr;
  int64_t c_stride = 0;
  simd::Epilogue epilogue{};
};

/// Uses the context's threads and scratch. Every call takes more scratch, so a batch should use the two
/// below.
void sgemm(KernelContext& c, const Sgemm& problem);

/// The same GEMM, with the same bits, on the calling thread alone: for use inside a parallel loop.
void sgemm_serial(const Sgemm& problem, float* scratch);
/// The floats of scratch that it needs, a multiple of 16. Pointers matter only in being null or not.
int64_t sgemm_serial_scratch(const Sgemm& problem);

/// Cuts the output of a GEMM into tasks: whole panels wide, and short enough for a to stay in the cache.
class GemmSplit {
 public:
  static constexpr int64_t kMaxRows = 44 * simd::kTileRows;

  struct Piece {
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
  };

  GemmSplit(int64_t m, int64_t n, int64_t k, int threads, int64_t max_rows = kMaxRows);

  [[nodiscard]] int64_t tasks() const { return down_ * across_; }
  [[nodiscard]] Piece piece(int64_t task) const;

 private:
  int64_t m_;
  int64_t n_;
  int64_t down_;
  int64_t across_ = 1;
};

}  // namespace weft
