// The two halves of use_channels_last, and the transposes through which they talk.
#pragma once

#include "graph/rewriter.h"

namespace weft {

/// The value of which `value` is the channels-first view, or kNoValue.
ValueId channels_last_source(const Rewriter& r, ValueId value);
/// A channels-last view of `value`: its source, if it has one.
ValueId to_channels_last(Rewriter& r, ValueId value);
/// Replaces `old` by a channels-first view of `replacement`.
void replace_transposed(Rewriter& r, ValueId old, ValueId replacement);

/// Redoes the node in channels-last layout, if its input already is and the op works in either.
void move_past_transpose(Rewriter& r, const Node& node);

}  // namespace weft
