// The geometry of resizing: which elements of an axis make each of the new ones.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/core/shape_context.h"

namespace weft {

/// One axis that a `resize` node names.
struct ResizedAxis {
  int axis = 0;
  int64_t from = 0;
  int64_t to = 0;
  /// The scale is a fraction, so that positions which are exactly halfway come out exactly halfway.
  double numerator = 1;
  double denominator = 1;
  /// `from` times the scale, before rounding.
  double exact_length = 0;
  double roi_start = 0;
  double roi_end = 1;
};

/// Output position i is the sum over t < `count` of weights[i·count + t] · x[positions[i·count + t]].
struct Taps {
  int64_t count = 1;
  std::vector<int64_t> positions;
  std::vector<double> weights;
  /// The output positions that a crop takes from beyond the input.
  std::vector<int64_t> outside;
};

/// The shape function of `resize`.
Dims resized_shape(ShapeContext& c);

/// For attributes that the shape function has accepted.
std::vector<ResizedAxis> resized_axes(const Attributes& attrs, const Shape& shape);

/// The same, in the order in which to resize them. Shrinking goes first, so that nothing in between is larger
/// than both the input and the output. The last axis is the slowest, so its turn is when the tensor is
/// smallest.
std::vector<ResizedAxis> axes_in_turn(const Attributes& attrs, const Shape& shape);

/// One tap with a weight of 1 if each output is simply a copy.
Taps make_taps(const Attributes& attrs, const ResizedAxis& axis);
bool changes_nothing(const ResizedAxis& axis, const Taps& taps);

/// Keys' cubic convolution kernel, with the coefficient `a`.
template <class Real>
constexpr Real cubic_weight(Real distance, Real a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a : 0;
}

}  // namespace weft
