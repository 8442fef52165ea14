// What the integer GEMMs and convolutions share.
#pragma once

#include "ops/core/op.h"
#include "ops/quant/per_tensor.h"
#include "ops/simd/integer/integer_gemm.h"

namespace weft {

/// The last two axes of a tensor of `dtype`, broadcast where they are absent or of size 1. An absent tensor
/// is zeros.
simd::ByteMatrix byte_matrix(const Tensor& tensor, DType dtype);

/// The layout that the attributes of a packed op give to weights of this size.
simd::IntegerPacking packing_of(const Attributes& attrs, int64_t rows, int64_t columns);
/// Fails unless simd::is_sound.
void check_packed(const simd::IntegerPacking& packing, const std::byte* packed);

/// Copies bytes, adding 128 to signed ones.
void copy_as_unsigned(const uint8_t* from, bool is_signed, uint8_t* to, int64_t count);

/// The rows of a dense tensor as kernels read them: unsigned, and padded to whole steps. In scratch if need
/// be.
simd::ByteMatrix unsigned_rows(KernelContext& c, const Tensor& a);

/// The height of blocks that share so many rows evenly, in whole register tiles.
int64_t block_height(int64_t rows);

/// Computes a GEMM of any size, block by block, on all threads.
void multiply_in_blocks(KernelContext& c, const simd::IntegerGemm& whole, const simd::IntegerPacking& packing,
                        const std::byte* packed);

}  // namespace weft
