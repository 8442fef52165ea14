// Byte GEMMs on Intel's matrix unit (AMX), which reads the weights as they are packed for AVX-512.
#pragma once

#include <cstdint>

namespace weft::simd {

/// sums = a·b. Strides count elements.
struct AmxGemm {
  int64_t rows;
  int64_t depth;  ///< A multiple of 4.
  int64_t panels;
  const uint8_t* a;
  int64_t a_stride;
  const int8_t* b;  ///< [panel][depth / 4][32 columns][4]
  int32_t* sums;
  int64_t sums_stride;

  // What to bring into the cache meanwhile, in bytes from `b`. It may lie outside the weights.
  int64_t fetch_from;
  int64_t fetch_bytes;
};

/// Whether the unit can take a GEMM of this size, and is the quickest way. At the first such size, this
/// asks Linux to let the process use it.
bool suits_amx(int64_t rows, int64_t depth);

/// Only for sizes that suit it.
void multiply_on_amx(const AmxGemm& problem);

/// Gives the unit's registers their shapes, and frees them afterwards: while they are in use, each switch
/// between threads has 8 KiB more to save.
class AmxTiles {
 public:
  static constexpr int64_t kMostRows = 16;
  static constexpr int64_t kBlockColumns = 64;

  /// For GEMMs of so many rows, whose depth is a multiple of 64, or this one below that.
  AmxTiles(int64_t rows, int64_t depth);
  ~AmxTiles();
  AmxTiles(const AmxTiles&) = delete;
  AmxTiles& operator=(const AmxTiles&) = delete;

  /// sums[row][column] = a·b, where b is [depth / 4][kBlockColumns][4].
  void multiply_block(const int8_t* a, int64_t a_stride, const uint8_t* b, int32_t* sums) const;

 private:
  int64_t depth_;
};

}  // namespace weft::simd
