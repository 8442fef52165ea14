#include "graph/import/ranks.h"

#include <numeric>

namespace weft {

Expr with_rank(Expr x, int rank) {
  if (x.type().ranked) return x;
  Ints in_order(rank);
  std::iota(in_order.begin(), in_order.end(), 0);
  return x.transpose(in_order);  // It checks the rank, and states it.
}

Expr with_rank_of(Expr x, Expr other) { return other.type().ranked ? with_rank(x, other.rank()) : x; }

Expr on_pixels(Expr x, bool pools, FunctionRef<Expr(Expr)> apply) {
  if (x.type().ranked) return apply(x);
  const Expr batch_and_channels = x.sizes(0, 2).reshape(Ints{2});
  const Expr pixels = x.sizes(2);
  const Expr count = pixels.apply("reduceProd").reshape(Ints{1});
  const Expr y = apply(x.reshape(concat({batch_and_channels, count}).fed()));
  return y.reshape(concat({batch_and_channels, pools ? pixels * 0.0 + 1.0 : pixels}).fed());
}

}  // namespace weft
