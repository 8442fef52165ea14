#include "ops/simd/conv/planes.h"

#include <array>

#include "ops/core/loops/checkpoint.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/conv/planes.cpp"
#include "ops/simd/tile-inl.h"

// NOLINTBEGIN(*-avoid-c-arrays): vector types lose their attributes in std::array
HWY_BEFORE_NAMESPACE();
namespace weft::simd::HWY_NAMESPACE::tile {
namespace {

constexpr int kMostPlanes = 6;

/// Some outputs from `first` on, at the positions from `begin` to `end`.
template <int kOutputs>
void filter_tiles(const PlaneFilter& f, int64_t first, int64_t begin, int64_t end) {
  constexpr int kVectors = kOutputs == 1 ? 8 : kOutputs == 2 ? 4 : kPanelVectors;
  const int64_t outputs = f.outputs;
  for (int64_t at = begin; at < end; at += kVectors * kLanes) {
    Vector sums[kOutputs][kVectors];
    WEFT_UNROLLED for (int o = 0; o < kOutputs; ++o) {
      WEFT_UNROLLED for (Vector& sum : sums[o]) sum = splat(f.bias != nullptr ? f.bias[first + o] : 0);
    }
    const float* input = f.input + at;
    const float* weights = f.weights + first;
    for (const int64_t offset : f.offsets) {
      Vector x[kVectors];
      WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) x[v] = load(input + offset + v * kLanes);
      WEFT_UNROLLED for (int o = 0; o < kOutputs; ++o) {
        const Vector weight = splat(weights[o]);
        WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) sums[o][v] = hn::MulAdd(weight, x[v], sums[o][v]);
      }
      weights += outputs;
    }
    const Clip clip(f.clip);
    WEFT_UNROLLED for (int o = 0; o < kOutputs; ++o) {
      float* row = f.results + (first + o) * f.result_stride + at;
      WEFT_UNROLLED for (int v = 0; v < kVectors; ++v) store(clip(sums[o][v]), row + v * kLanes);
    }
  }
}

}  // namespace

void filter_planes(const PlaneFilter& f) {
  static constexpr std::array kKernels{filter_tiles<1>, filter_tiles<2>, filter_tiles<3>,
                                       filter_tiles<4>, filter_tiles<5>, filter_tiles<kMostPlanes>};
  const int64_t blocks = hwy::DivCeil(f.outputs, kMostPlanes);
  const int64_t height = hwy::DivCeil(f.outputs, blocks);
  // Each stretch of the input serves all outputs while it is near.
  const int64_t stretch = blocks == 1 ? 8 * kPlaneStep : kPlaneStep;
  for (int64_t begin = 0; begin < f.positions; begin += stretch) {
    const int64_t end = std::min(begin + stretch, f.positions);
    for (int64_t first = 0; first < f.outputs; first += height)
      kKernels[std::min(height, f.outputs - first) - 1](f, first, begin, end);
    checkpoint((end - begin) * f.outputs * std::ssize(f.offsets) / kMultiplyAddsPerWork);
  }
}

}  // namespace weft::simd::HWY_NAMESPACE::tile
HWY_AFTER_NAMESPACE();
// NOLINTEND(*-avoid-c-arrays)

#if HWY_ONCE
namespace weft::simd {

void filter_planes(const PlaneFilter& filter) { WEFT_SIMD_DISPATCH(tile::filter_planes)(filter); }

}  // namespace weft::simd
#endif
