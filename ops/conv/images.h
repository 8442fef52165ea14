#pragma once

#include "ops/conv/window.h"
#include "ops/simd/gemm/gemm.h"

namespace weft {

/// A batch of float32 images with any strides. Like a Window, it has three spatial axes.
struct Images {
  static Images of(const Tensor& tensor, Layout layout);
  /// Channels-last and without gaps.
  static Images dense(const float* data, int64_t batch, const Position& sizes, int64_t channels);

  int64_t pixels() const { return sizes[0] * sizes[1] * sizes[2]; }
  int64_t offset(int64_t image, const Position& at) const {
    return image * batch_stride + at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2];
  }
  bool is_dense() const;

  const float* data = nullptr;
  int64_t batch = 0;
  int64_t channels = 0;
  Position sizes{1, 1, 1};
  int64_t batch_stride = 0;
  int64_t channel_stride = 1;
  Position strides{};
};

/// A dense, channels-last copy in scratch memory, with this many zeros before and after each spatial axis.
Images staged(KernelContext& c, const Images& images, const Position& before = {},
              const Position& after = {});

/// The images themselves if they are dense and channels-last, else such a copy.
inline Images densely(KernelContext& c, const Images& images) {
  return images.is_dense() ? images : staged(c, images);
}

/// Copies dense, channels-last images into a dense, channels-first tensor.
void copy_to_channels_first(KernelContext& c, const float* images, const Tensor& target);

/// y = loop(x, each) on dense rows of `channels`, where `each` has one value for each channel. y may be x.
void combine_by_channel(const ElementLoop& loop, const float* x, const float* each, int64_t rows,
                        int64_t channels, float* y);

}  // namespace weft
