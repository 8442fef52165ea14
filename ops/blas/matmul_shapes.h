// Shape rules that several ops share.
#pragma once

#include <algorithm>

#include "ops/core/op.h"

namespace weft {

/// Whether `part` broadcasts to `whole` for some sizes of their symbols.
inline bool may_broadcast_to(const Dims& part, const Dims& whole) {
  if (part.size() > whole.size()) return false;
  for (int back = 1; back <= part.size(); ++back) {
    const Dim size = part[part.size() - back];
    if (differs(size, 1) && differs(size, whole[whole.size() - back])) return false;
  }
  return true;
}

/// The shape of numpy.matmul of the first two inputs.
inline Dims matmul_shape(ShapeContext& c) {
  const Dims& a = c.shape(0);
  const Dims& b = c.shape(1);
  require(!a.empty() && !b.empty(), "the shapes are ", a, " and ", b, "; expected no scalar");
  const Dim rows_of_b = b[std::max(0, b.size() - 2)];
  require(!differs(a.back(), rows_of_b), "a has ", a.back(), " columns but b has ", rows_of_b, " rows");
  Dims result = broadcast(a.slice(0, std::max(0, a.size() - 2)), b.slice(0, std::max(0, b.size() - 2)));
  if (a.size() > 1) result.push_back(a[a.size() - 2]);
  if (b.size() > 1) result.push_back(b.back());
  return result;
}

/// For an op whose first input has the summed axis last.
inline double matmul_flops(const ShapeContext& c) {
  const auto terms = static_cast<double>(c.shape().back().value());
  return 2 * terms * static_cast<double>(product(c.output().shape()).value());
}

}  // namespace weft
