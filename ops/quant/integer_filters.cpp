#include "ops/quant/integer_filters.h"

#include "ops/core/copy.h"

namespace weft {

IntegerFilters::IntegerFilters(const Shape& weights, int64_t group_count)
    : kernel(weights.slice(2, weights.size())),
      taps(element_count(kernel)),
      groups(group_count),
      group_inputs(weights[1]),
      group_outputs(weights[0] / groups) {}

simd::ByteMatrix IntegerFilters::reorder(const Tensor& weights, const Tensor& reordered) const {
  const Tensor by_tap = weights.reshaped({weights.dim(0), group_inputs, taps}).permuted({0, 2, 1});
  copy_elements(by_tap, reordered.reshaped(by_tap.shape()));
  return {reordered.data<uint8_t>(), weights.dtype() == DType::kInt8, 1, rows()};
}

void IntegerFilters::pack(const simd::ByteMatrix& matrix, const Tensor& zero_points,
                          const simd::IntegerPacking& packing, std::byte* packed) const {
  const simd::ByteMatrix points{zero_points.data<uint8_t>(), matrix.is_signed, 0,
                                zero_points.size() > 1 ? 1 : 0};
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t column = group * group_outputs;
    simd::pack_integers(matrix.from(0, column), points.from(0, column), packing,
                        packed + group * packing.bytes);
  }
}

}  // namespace weft
