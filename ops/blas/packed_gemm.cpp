#include "ops/blas/packed_gemm.h"

#include "ops/blas/sgemm.h"

namespace weft {

Attribute to_attribute(const simd::WeightLayout& layout) {
  return Ints{static_cast<int64_t>(layout.format), layout.rows, layout.block, layout.has_zero_points ? 1 : 0};
}

simd::WeightLayout weight_layout(const Attribute& attribute) {
  const std::span<const int64_t> fields = attribute.as_ints();
  require(fields.size() == 4, "the layout of the weights is ", attribute, "; expected 4 numbers");
  const simd::WeightLayout layout{static_cast<simd::WeightFormat>(static_cast<uint8_t>(fields[0])), fields[1],
                                  fields[2], fields[3] != 0};
  require(layout.is_sound(), "the layout of the weights is ", attribute, ", which no kernel takes");
  return layout;
}

void packed_gemm(KernelContext& c, const simd::WeightKernel& kernel, const simd::Gemm& whole,
                 const std::byte* panels) {
  constexpr int64_t kFloatsToEncode = 16384;
  if (whole.m == 0 || whole.n == 0) return;
  const int64_t row_bytes = kernel.encoded_row_bytes();
  auto* encoded = c.scratch<std::byte>(checked_mul(whole.m, row_bytes));
  if (row_bytes > 0) {
    c.parallel_ranges(whole.m, kFloatsToEncode / whole.k, [&](int64_t first, int64_t last, int /*worker*/) {
      kernel.encode(whole.a + first * whole.a_stride, whole.a_stride, last - first,
                    encoded + first * row_bytes);
    });
  }
  const int64_t workspace_floats = kernel.workspace_floats();
  auto* workspaces = c.scratch<float>(c.threads() * workspace_floats);
  const GemmSplit split(whole.m, whole.n, whole.k, c.threads());
  const auto multiply = [&](int64_t task, int worker) {
    const GemmSplit::Piece piece = split.piece(task);
    simd::Gemm part = whole;
    part.m = piece.rows;
    part.n = piece.columns;
    part.a += piece.row * whole.a_stride;
    part.c += piece.row * whole.c_stride + piece.column;
    part.epilogue = whole.epilogue.from(piece.row, piece.column);
    kernel.multiply(part, panels + piece.column * kernel.layout().column_bytes(),
                    encoded + piece.row * row_bytes, workspaces + worker * workspace_floats);
  };
  split.tasks() == 1 ? multiply(0, 0) : c.parallel_for(split.tasks(), multiply);
}

}  // namespace weft
