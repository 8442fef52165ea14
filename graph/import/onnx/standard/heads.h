// What the lowerings of attention share. Heads are [batch, tokens, heads, size] until they are swapped.
#pragma once

#include <limits>

#include "graph/import/onnx/lowering.h"

namespace weft::onnx {

/// Added to the score of a key, it gives that no weight.
constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// Of [batch, tokens, heads·size]. `what` names the number in an error.
Expr split_heads(const Lowering& n, Expr x, int64_t heads, std::string_view what);
inline Expr split_heads(const Lowering& n, Expr x, std::string_view attribute) {
  return split_heads(n, x, n.get_int(attribute), attribute);
}
Expr join_heads(Expr x);
inline Expr swap_heads_and_tokens(Expr x) { return x.transpose({0, 2, 1, 3}); }

/// Swapped keys or values, with each head repeated for the heads of q that share it.
Expr repeat_heads(const Lowering& n, Expr shared, Expr q);
/// The products of swapped queries and keys, written out. Without a scale, they are divided by the root of
/// the size.
Expr scores_of(const Lowering& n, Expr q, Expr k, std::optional<double> scale);

/// The attribute `scale` of ONNX Runtime's own ops, for which 0 also means the default.
inline std::optional<double> nonzero_scale(const Lowering& n) {
  return n.get_float("scale", 0) != 0 ? std::optional(n.get_float("scale")) : std::nullopt;
}

/// 0, 1, ... up to `count`, which has one element.
Expr counting(const Lowering& n, Expr count);

/// Turns pairs of the first `size` elements of each head, or of all if that is 0. The tables have four axes,
/// and an angle for each pair. A pair is two neighbours if `interleaved`, and else half the size apart.
Expr rotate(const Lowering& n, Expr x, Expr cos, Expr sin, int64_t size, bool interleaved);

/// The rows of a table. Unlike Gather, it fails on a negative index.
Expr rows_at(Expr table, Expr indices, std::string_view what);

}  // namespace weft::onnx
