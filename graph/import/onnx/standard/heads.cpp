#include "graph/import/onnx/standard/heads.h"

namespace weft::onnx {

Expr split_heads(const Lowering& n, Expr x, int64_t heads, std::string_view what) {
  require(!x.type().ranked || x.rank() == 3, "an input is ", x.type(),
          "; expected [batch, tokens, features]");
  const Dim features = x.type().ranked ? x.shape()[2] : Dim::unknown();
  require(heads > 0 && (!features.known() || features.value() % heads == 0), what, " is ", heads,
          "; expected a divisor of the ", features, " features");
  const Expr count = n.ints({heads});
  return x.reshape(concat({x.sizes(0, 2), count, x.size(2) / count}).fed());
}

Expr join_heads(Expr x) { return x.reshape(concat({x.sizes(0, 2), x.size(2) * x.size(3)}).fed()); }

Expr repeat_heads(const Lowering& n, Expr shared, Expr q) {
  if (shared.shape()[1] == q.shape()[1]) return shared;
  const Expr ones = n.ints({1, 1});
  const Expr repeated =
      shared.unsqueeze(Ints{2}).broadcast_to(concat({ones, q.size(1) / shared.size(1), ones}).fed());
  return repeated.reshape(concat({shared.size(0), q.size(1), shared.sizes(2)}).fed());
}

Expr scores_of(const Lowering& n, Expr q, Expr k, std::optional<double> scale) {
  const Expr products = q.with("matmul", repeat_heads(n, k, q).transpose({0, 1, 3, 2}));
  return scale ? products * *scale : products / q.size(3).cast(q.dtype()).apply("sqrt");
}

Expr counting(const Lowering& n, Expr count) {
  return n.add("range", {}, {{"stop", count.fed()}, {"dtype", DType::kInt64}});
}

Expr rotate(const Lowering& n, Expr x, Expr cos, Expr sin, int64_t size, bool interleaved) {
  require(size >= 0 && size % 2 == 0, "rotary_embedding_dim is ", size, "; expected an even size");
  const bool partial = size > 0 && x.shape()[3] != size;
  const Expr turning = partial ? x.slice(3, Ints{0}, Ints{size}) : x;
  const Expr two = n.ints({2});
  const Expr half = turning.size(3) / two;
  const int64_t pair_axis = interleaved ? 4 : 3;
  const Expr pairs =
      turning.reshape(concat({x.sizes(0, 3), interleaved ? half : two, interleaved ? two : half}).fed());
  // (a, b) becomes (a, b)·cos + (b, a)·(-sin, sin).
  const Expr sines = sin.unsqueeze(Ints{pair_axis});
  const Expr turned =
      pairs * cos.unsqueeze(Ints{pair_axis}) + pairs.reversed(pair_axis) * concat({-sines, sines}, pair_axis);
  const Expr y = turned.reshape(turning.sizes().fed());
  return partial ? concat({y, x.slice(3, Ints{size}, x.size(3).fed())}, 3) : y;
}

Expr rows_at(Expr table, Expr indices, std::string_view what) {
  const Expr checked = indices.with("assert", indices.with("greaterEqual", indices.scalar(0)),
                                    {{"message", str(what, " is negative; expected 0 or more")}});
  return table.with("gather", checked, {{"axis", 0}});
}

}  // namespace weft::onnx
