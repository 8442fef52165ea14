#include "ops/conv/filters.h"
#include "ops/conv/layout.h"
#include "ops/quant/integer_convolution.h"
#include "ops/quant/integer_matmul.h"

namespace weft {
namespace {

enum ConvInput : uint8_t { kImages, kFilters, kXZeroPoint, kWZeroPoint };

Dims conv_integer_shape(ShapeContext& c) {
  if (c.has_input(kXZeroPoint)) unify(product(c.shape(kXZeroPoint)), 1, "the size of input 'xZeroPoint'");
  const ImageDims y = convolved_dims(c.attrs(), ImageDims::of(c, kImages, kChannelsFirst), c.shape(kFilters));
  if (c.has_input(kWZeroPoint) && differs(product(c.shape(kWZeroPoint)), 1))
    check_per_channel(c, kWZeroPoint, y.channels);
  return y.joined(kChannelsFirst);
}

void pack_and_convolve(KernelContext& c) {
  const Tensor& weights = c.input(kFilters);
  const Tensor zero_points = c.has_input(kWZeroPoint) ? c.input(kWZeroPoint) : Tensor();
  const IntegerFilters filters(weights.shape(), c.attrs().get_int("groups"));
  const simd::IntegerPacking packing(filters.rows(), filters.outputs);
  auto* packed = c.scratch<std::byte>(checked_mul(filters.products, packing.bytes));
  filters.pack(filters.reorder(weights, zero_points, c.scratch<uint8_t>(weights.dim(0) * filters.rows())),
               zero_points, packing, packed);
  const Shape channels_last = layout_order(weights.rank(), kChannelsLast);
  const Tensor y = c.output().permuted(channels_last);
  const Tensor sums = c.scratch_tensor(y.dtype(), y.shape());
  convolve_integers(c, {make_window(c, kChannelsFirst, filters.kernel),
                        filters,
                        packing,
                        packed,
                        c.input().permuted(channels_last),
                        {c.optional_data<uint8_t>(kXZeroPoint), c.dtype() == DType::kInt8},
                        {sums.bytes(), y.dim(-1)}});
  copy_elements(sums, y, c.workers());
}

}  // namespace

WEFT_DECLARE_OP(convInteger) {
  window_attrs(op)
      .doc(
          "conv(x - xZeroPoint, w - wZeroPoint), summed exactly in int32. w may have a zero point for each "
          "output channel.")
      .types(kT, kByteTypes)
      .types(kU, kByteTypes)
      .input("x", kT)
      .input("w", kU)
      .optional_input("xZeroPoint", kT)
      .optional_input("wZeroPoint", kU)
      .output("y", DType::kInt32)
      .attr("groups", 1)
      .shape(conv_integer_shape)
      .flops([](const ShapeContext& c) {
        return 2 * count_of(c.output().shape()) * count_of(c.shape(kFilters).slice(1, c.rank(kFilters)));
      })
      .cpu(pack_and_convolve);
}

}  // namespace weft
