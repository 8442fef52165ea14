// The two halves of use_channels_last, and the transposes through which they talk.
#pragma once

#include "graph/rewriter.h"

namespace weft {

/// The value of which `value` is the channels-first view, or kNoValue.
ValueId channels_last_source(const Rewriter& r, ValueId value);
/// A channels-last view of `value`: its source, if it has one.
ValueId to_channels_last(Rewriter& r, ValueId value);
/// A channels-first view of channels-last images.
ValueId to_channels_first(Rewriter& r, ValueId images);

/// Redoes the node in channels-last layout, if its inputs already are and its op's axes allow. As a Rule.
ValueId move_past_transpose(Rewriter& r, const Node& node);

}  // namespace weft
