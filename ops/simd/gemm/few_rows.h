// GEMMs of a few rows with a long matrix that is read once, where it lies: attention's two, in decoding.
#pragma once

#include "ops/simd/gemm/gemm.h"

namespace weft::simd {

/// `rows` contiguous rows, `stride` floats apart.
struct FewRows {
  float* data;
  int64_t rows;
  int64_t stride;
};

/// c += alpha·a·bᵀ, where b is n×k and has a stride of 1 along either axis.
void add_dot_products(FewRows a, MatrixView b, int64_t n, int64_t k, float alpha, FewRows c);

/// c = a·b, where b is k×n and has a stride of 1 along either axis.
void mix_rows(FewRows a, MatrixView b, int64_t k, int64_t n, FewRows c);

}  // namespace weft::simd
