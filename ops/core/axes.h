// How the axes of an op's outputs follow those of its inputs. Layout, fusion and streaming ask this.
#pragma once

#include <optional>
#include <string_view>

#include "base/function_ref.h"
#include "ops/core/shape_context.h"

namespace weft {

constexpr int kNoAxis = -1;

/// Output position i reads the input at i·stride - pad_before + j·dilation, for each j below `size`.
struct SlidingWindow {
  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t pad_before;
  int64_t pad_after;
};

/// What becomes of one axis of an input. By default, nothing is known.
struct AxisFlow {
  int output_axis = kNoAxis;  ///< Where it lies in the outputs, if it does.
  /// Whether each position along it follows from the same position alone, whatever the size.
  bool elementwise = false;
  std::optional<SlidingWindow> window;
};

/// The attribute that names the axes which an op works along. If it is absent, they are all meant.
struct NamedAxes {
  std::string_view attribute;
  /// A list that instead tells how many of the first axes are meant.
  std::string_view counted_by;
  /// A flag without which the named axes are dropped.
  std::string_view kept_by;
};

/// `axis` is in [0, rank) of the input. The outputs must have been inferred.
AxisFlow follow_axis(const ShapeContext& c, int input, int axis);

/// The attributes of an op that names its axes, for inputs of this rank whose axes have moved.
Attributes with_axes_moved(const OpDef& op, Attributes attrs, int rank, FunctionRef<int(int axis)> moved);

}  // namespace weft
