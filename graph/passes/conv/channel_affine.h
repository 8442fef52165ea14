// Maps of each channel's values to x · scale + shift, and when they can join their neighbours without
// changing a result beyond rounding.
#pragma once

#include <optional>

#include "graph/rewriter.h"

namespace weft {

/// A larger factor, moved before a sum, could overflow terms that would have cancelled.
constexpr double kLargestMovedFactor = 0x1p20;
/// Adding a larger number rounds off digits, which may be its purpose.
constexpr double kLargestMergedShift = 0x1p16;

/// Each has a finite number for each channel.
struct ChannelAffine {
  Floats scale;
  Floats shift;
};

/// The map of a batchNorm whose parameters are constants, unless its mean is so far from 0 that it has to be
/// subtracted first.
std::optional<ChannelAffine> affine_of_batch_norm(const Rewriter& r, const Node& node);

/// The map that multiplies images by a constant, or adds it to them, if it varies at most along their
/// channels.
std::optional<ChannelAffine> affine_of_constant(const Dims& images, int channel_axis, const Tensor& constant,
                                                Floats ChannelAffine::* part);

/// Whether real `weights` can be multiplied by a factor for each position along `axis`, so that none
/// overflows and none that matters underflows.
bool can_scale(const Tensor& weights, int axis, const Floats& factors);

}  // namespace weft
