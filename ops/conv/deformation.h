// How `deformPatches` samples, on any device.
#pragma once

#include <cmath>

#include "ops/conv/window.h"

namespace weft {

/// The pixels around one moved tap, with their weights. Those outside the image are left out.
template <class Real>
class MovedTap {
 public:
  /// `offsets` has one for each of the last `rank` axes, a plane of windows apart.
  template <class T>
  WEFT_HOST_DEVICE MovedTap(const Window& window, const Position& output, const Position& tap, int rank,
                            const T* offsets) {
    Real position[kMaxSpatialRank] = {};
    for (int axis = 0, i = kMaxSpatialRank - rank; axis < rank; ++axis, ++i)
      position[i] = static_cast<Real>(window.axes[i].source(output[i], tap[i])) +
                    offsets[axis * window.output_pixels()];
    for (int corner = 0; corner < kCorners; ++corner) {
      Real weight = 1;
      int64_t pixel = 0;
      for (int i = 0; i < kMaxSpatialRank && weight != 0; ++i) {
        const Real near = std::floor(position[i]) + static_cast<Real>(corner >> i & 1);
        const bool inside = near >= 0 && near < static_cast<Real>(window.axes[i].input);
        weight *= inside ? 1 - std::abs(position[i] - near) : 0;
        pixel = pixel * window.axes[i].input + (inside ? static_cast<int64_t>(near) : 0);
      }
      if (weight != 0) terms_[count_++] = {pixel, weight};
    }
  }

  template <class T>
  WEFT_HOST_DEVICE Real of(const T* plane) const {
    Real sum = 0;
    for (int i = 0; i < count_; ++i) sum += terms_[i].weight * plane[terms_[i].pixel];
    return sum;
  }

 private:
  static constexpr int kCorners = 1 << kMaxSpatialRank;
  struct Term {
    int64_t pixel;
    Real weight;
  };

  Term terms_[kCorners]{};
  int count_ = 0;
};

}  // namespace weft
