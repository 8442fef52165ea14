// Integer convolutions, as products of the packed filters with a block of patches at a time.
#include <algorithm>
#include <array>
#include <cstring>

#include "ops/conv/filters.h"
#include "ops/core/block_copy.h"
#include "ops/core/strided.h"
#include "ops/quant/integer_filters.h"
#include "ops/quant/integer_product.h"

namespace weft {
namespace {

enum ConvInput : uint8_t { kImages, kFilters, kXZeroPoint, kWZeroPoint };

constexpr Layout kLayout = Layout::kChannelsFirst;
constexpr int64_t kBlock = simd::kIntegerBlock;

Dims output_shape(const ShapeContext& c, const Dims& weights) {
  if (c.has_input(kXZeroPoint)) unify(product(c.shape(kXZeroPoint)), 1, "the size of input 'xZeroPoint'");
  const ImageDims y = convolved_dims(c.attrs(), ImageDims::of(c, kImages, kLayout), weights);
  if (c.has_input(kWZeroPoint) && differs(product(c.shape(kWZeroPoint)), 1))
    check_per_channel(c, kWZeroPoint, y.channels);
  return y.joined(kLayout);
}

class Convolution {
 public:
  Convolution(KernelContext& c, const IntegerFilters& filters, const simd::IntegerPacking& packing,
              const std::byte* packed)
      : c_(c),
        filters_(filters),
        packing_(packing),
        packed_(packed),
        window_(make_window(c, kLayout, filters.kernel)),
        zero_point_{c.optional_data<uint8_t>(kXZeroPoint), c.dtype(kImages) == DType::kInt8},
        patch_bytes_(round_up(filters.rows(), simd::kIntegerStepRows)) {}

  void run() const {
    const uint8_t* images = channels_last();
    const int64_t pixels = window_.output_pixels();
    const int64_t blocks = ceil_div(pixels, kBlock);
    auto* all_patches = c_.scratch<uint8_t>(checked_mul(c_.threads() * kBlock, patch_bytes_));
    c_.parallel_for(c_.input().dim(0) * filters_.groups * blocks, [&](int64_t task, int worker) {
      const int64_t image = task / blocks;  // Each group counts as an image.
      const int64_t first = task % blocks * kBlock;
      const int64_t count = std::min(kBlock, pixels - first);
      uint8_t* patches = all_patches + worker * kBlock * patch_bytes_;
      gather(images + image * window_.input_pixels() * filters_.group_inputs, first, count, patches);
      multiply(patches, count, image % filters_.groups,
               c_.output().data<int32_t>() + image * filters_.group_outputs * pixels + first);
    });
  }

 private:
  /// The input as unsigned [batch, group, pixel, channel].
  const uint8_t* channels_last() const {
    const Shape planes{c_.input().dim(0) * filters_.groups, filters_.group_inputs, window_.input_pixels()};
    const Tensor turned = c_.input().reshaped(planes).permuted({0, 2, 1});
    const Tensor staged = c_.scratch_tensor(turned.dtype(), turned.shape());
    copy_elements(turned, staged, c_.workers());
    if (zero_point_.is_signed)
      copy_as_unsigned(staged.data<uint8_t>(), true, staged.data<uint8_t>(), staged.size());
    return staged.data<uint8_t>();
  }

  /// Padding holds the zero point, which stands for 0.
  void gather(const uint8_t* image, int64_t first, int64_t count, uint8_t* patches) const {
    const int64_t channels = filters_.group_inputs;
    std::fill_n(patches, count * patch_bytes_, zero_point_.as_unsigned(0, 0));
    for (int64_t i = 0; i < count && channels > 0; ++i, patches += patch_bytes_) {
      window_.for_each_tap(window_.output_at(first + i), [&](int64_t tap, int64_t pixel) {
        std::memcpy(patches + tap * channels, image + pixel * channels, channels);
      });
    }
  }

  void multiply(const uint8_t* patches, int64_t count, int64_t group, int32_t* y) const {
    alignas(64) std::array<int32_t, kBlock * kBlock> sums;
    const int64_t pixels = window_.output_pixels();
    for (int64_t output = 0; output < filters_.group_outputs; output += kBlock) {
      const int64_t outputs = std::min(kBlock, filters_.group_outputs - output);
      simd::multiply_integers({.a = patches,
                               .a_stride = patch_bytes_,
                               .a_zero_points = zero_point_,
                               .rows = count,
                               .first_column = output,
                               .columns = outputs,
                               .y = sums.data(),
                               .y_stride = kBlock},
                              packing_, packed_ + group * packing_.bytes);
      copy_block({reinterpret_cast<std::byte*>(sums.data()), 1, kBlock},
                 {reinterpret_cast<std::byte*>(y + output * pixels), pixels, 1}, outputs, count,
                 sizeof(int32_t));
    }
  }

  KernelContext& c_;
  const IntegerFilters& filters_;
  const simd::IntegerPacking& packing_;
  const std::byte* packed_;
  Window window_;
  simd::ByteMatrix zero_point_;
  int64_t patch_bytes_;
};

void pack_and_convolve(KernelContext& c) {
  const Tensor& weights = c.input(kFilters);
  const IntegerFilters filters(weights.shape(), c.attrs().get_int("groups"));
  const simd::IntegerPacking packing(filters.rows(), filters.group_outputs);
  auto* packed = c.scratch<std::byte>(checked_mul(filters.groups, packing.bytes));
  filters.pack(filters.reorder(weights, c.scratch_tensor(weights.dtype(), weights.shape())),
               c.has_input(kWZeroPoint) ? c.input(kWZeroPoint) : Tensor(), packing, packed);
  Convolution(c, filters, packing, packed).run();
}

Shape stated_weights(const Attributes& attrs) { return Shape(attrs.get_ints("weightShape")); }

Dims packed_shape(ShapeContext& c) {
  element_count(stated_weights(c.attrs()));  // Checks the sizes.
  const Dims y = output_shape(c, to_dims(stated_weights(c.attrs())));
  const IntegerFilters filters(stated_weights(c.attrs()), c.attrs().get_int("groups"));
  const int64_t bytes = packing_of(c.attrs(), filters.rows(), filters.group_outputs).bytes;
  unify(c.shape(kFilters), {filters.groups, bytes}, "the shape of the packed weights");
  return y;
}

void convolve_packed(KernelContext& c) {
  const IntegerFilters filters(stated_weights(c.attrs()), c.attrs().get_int("groups"));
  const simd::IntegerPacking packing = packing_of(c.attrs(), filters.rows(), filters.group_outputs);
  for (int64_t group = 0; group < filters.groups; ++group)
    check_packed(packing, c.input(kFilters).bytes() + group * packing.bytes);
  Convolution(c, filters, packing, c.input(kFilters).bytes()).run();
}

double count_products(const ShapeContext& c, const Dims& weights) {
  return 2 * count_of(c.output().shape()) * count_of(weights.slice(1, weights.size()));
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
      .shape([](ShapeContext& c) { return output_shape(c, c.shape(kFilters)); })
      .flops([](const ShapeContext& c) { return count_products(c, c.shape(kFilters)); })
      .cpu(pack_and_convolve);
}

WEFT_DECLARE_OP(packedConvInteger) {
  window_attrs(op)
      .doc("convInteger with packed weights, which had the shape `weightShape`.")
      .internal()
      .types(kT, kByteTypes)
      .input("x", kT)
      .input("w", DType::kUInt8)
      .optional_input("xZeroPoint", kT)
      .output("y", DType::kInt32)
      .attr("groups", 1)
      .required_attr("weightShape", AttrType::kInts)
      .required_attr("spills", AttrType::kInt)
      .shape(packed_shape)
      .flops([](const ShapeContext& c) { return count_products(c, to_dims(stated_weights(c.attrs()))); })
      .cpu(convolve_packed);
}

}  // namespace weft
