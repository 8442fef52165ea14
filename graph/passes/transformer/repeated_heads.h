// Exporters spell grouped-query attention by repeating each head of the keys and values, which copies the
// whole cache for every token. `attention` shares heads itself.
#pragma once

#include "graph/rewriter.h"

namespace weft {

/// `value`, of [..., heads, length, size], with each run of repeated heads left as one; or else unchanged.
ValueId without_repeated_heads(Rewriter& r, ValueId value);

}  // namespace weft
