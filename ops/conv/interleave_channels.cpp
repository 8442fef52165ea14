#include "ops/conv/images.h"
#include "ops/simd/signal/interleave.h"

namespace weft {
namespace {

Dims interleaved_shape(ShapeContext& c) {
  ImageDims::of(c, 0, kChannelsLast);
  Dims dims = c.shape();
  for (int i = 1; i < c.input_count(); ++i) dims = unify(c.shape(i), dims, "the shape of each part");
  dims.back() = dims.back() * c.input_count();
  return dims;
}

/// A part as a matrix with a row per pixel. A slice of another image's channels needs no copy.
simd::MatrixView pixel_rows(KernelContext& c, int input) {
  const Images part = Images::of(c.input(input), kChannelsLast);
  Images whole = part;
  whole.channels = part.strides[2];
  if (whole.is_dense()) return {part.data, whole.channels, 1};
  return {staged(c, part).data, part.channels, 1};
}

void interleave_kernel(KernelContext& c) {
  const int count = c.input_count();
  auto* parts = c.scratch<simd::MatrixView>(count);
  for (int i = 0; i < count; ++i) parts[i] = pixel_rows(c, i);
  const int64_t channels = c.input().dim(-1);
  c.parallel_ranges(
      c.input().size() / channels, ceil_div(8192, channels), [&](int64_t begin, int64_t end, int) {
        for (int64_t pixel = begin; pixel < end; ++pixel) {
          float* result = c.output().data<float>() + pixel * channels * count;
          if (count == 2) {
            simd::interleave(parts[0].from(pixel, 0).data, parts[1].from(pixel, 0).data, channels, result);
            continue;
          }
          for (int i = 0; i < count; ++i) {
            for (int64_t j = 0; j < channels; ++j) result[j * count + i] = *parts[i].from(pixel, j).data;
          }
        }
      });
}

}  // namespace

WEFT_DECLARE_OP(interleaveChannels) {
  op.doc(
        "Joins channels-last images, taking a channel from each in turn: a concatenation and a channel "
        "shuffle.")
      .variadic_input("parts", DType::kFloat32)
      .output("y", DType::kFloat32)
      .shape(interleaved_shape)
      .internal()
      .strided()
      .cpu(interleave_kernel);
}

}  // namespace weft
