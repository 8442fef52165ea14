#include "ops/quant/integer_filters.h"

#include <algorithm>

#include "ops/core/copy.h"
#include "ops/core/loops/dispatch.h"

namespace weft {
namespace {

int64_t groups_to_merge(int64_t groups, int64_t outputs) {
  int64_t merged =
      std::clamp<int64_t>(simd::float_lanes() / std::max<int64_t>(1, outputs / groups), 1, groups);
  while (groups % merged != 0) --merged;
  return merged;
}

}  // namespace

IntegerFilters::IntegerFilters(const Shape& weights, int64_t groups)
    : kernel(weights.slice(2, weights.size())),
      taps(element_count(kernel)),
      merged_groups(groups_to_merge(groups, weights[0])),
      products(groups / merged_groups),
      inputs(checked_mul(weights[1], merged_groups)),
      outputs(weights[0] / products) {
  element_count({products, outputs, taps, inputs});  // Checks the sizes.
}

simd::ByteMatrix IntegerFilters::reorder(const Tensor& weights, const Tensor& zero_points,
                                         uint8_t* reordered) const {
  // What joins one group to another's inputs must stand for 0.
  for (int64_t output = 0; merged_groups > 1 && output < weights.dim(0); ++output)
    std::fill_n(reordered + output * rows(), rows(),
                zero_points.defined() ? zero_points.data<uint8_t>()[output % zero_points.size()] : 0);
  const int64_t group_inputs = weights.dim(1);
  const int64_t group_outputs = outputs / merged_groups;
  const Shape shape{products, merged_groups, group_outputs, group_inputs, taps};
  copy_elements(weights.reshaped(shape),
                {weights.dtype(),
                 shape,
                 {outputs * rows(), group_outputs * rows() + group_inputs, rows(), 1, inputs},
                 reordered});
  return {reordered, weights.dtype() == DType::kInt8, 1, rows()};
}

void IntegerFilters::pack(const simd::ByteMatrix& matrix, const Tensor& zero_points,
                          const simd::IntegerPacking& packing, std::byte* packed) const {
  const simd::ByteMatrix points{zero_points.data<uint8_t>(), matrix.is_signed, 0,
                                zero_points.size() > 1 ? 1 : 0};
  for (int64_t product = 0; product < products; ++product)
    simd::pack_integers(matrix.from(0, product * outputs), points.from(0, product * outputs), packing,
                        packed + product * packing.bytes);
}

}  // namespace weft
