#pragma once

#include "ops/random/distributions.h"

namespace weft {

constexpr int kBatchBlocks = 64;

/// The values of the stream's first kBatchBlocks blocks, computed with the CPU's widest vectors.
template <class D>
void draw_batch(const D& distribution, RandomStream stream, typename D::Value* values);

}  // namespace weft
