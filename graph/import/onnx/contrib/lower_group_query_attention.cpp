// ONNX Runtime's GroupQueryAttention, and its RotaryEmbedding. All that follows from the lengths alone is the
// same in every layer, and is merged.
#include <array>

#include "graph/import/onnx/standard/heads.h"
#include "graph/import/ranks.h"

namespace weft::onnx {
namespace {

/// Rotates heads by the tables at `first_table` and after it, at positions [batch or 1, tokens].
Expr rotate_at(const Lowering& n, Expr x, int first_table, Expr positions, int64_t head_axis,
               bool interleaved) {
  const Expr cos = with_rank(n.input(first_table), 2);
  const Expr sin = with_rank(n.input(first_table + 1), 2);
  const int64_t pairs = unify(sin.shape(), cos.shape(), "the shape of sin_cache")[1].value();
  require(pairs > 0 && (!x.shape()[3].known() || 2 * pairs <= x.shape()[3].value()), "cos_cache has ", pairs,
          " columns; expected up to half of the head size, ", x.shape()[3]);
  const auto angles = [&](Expr table) {
    return rows_at(table, positions, "a position").unsqueeze(Ints{head_axis});
  };
  return rotate(n, x, angles(cos), angles(sin), 2 * pairs, interleaved);
}

Expr rotary_embedding_at_ids(Lowering& n) {
  enum Input : uint8_t { kX, kPositions, kCos };
  const Expr given = n.input(kX);
  const bool packed = given.rank() == 3;
  require(packed || given.rank() == 4, "the input is ", given.type(), "; expected 3 or 4 axes");
  const int64_t turning = checked_mul(2, with_rank(n.input(kCos), 2).shape()[1].value());
  const int64_t stated = n.get_int("rotary_embedding_dim", 0);
  require(turning > 0, "cos_cache has no columns");
  const Expr size = n.ints({turning});
  const Expr x = !packed      ? given
                 : stated > 0 ? split_heads(n, given, "num_heads")
                              : given.reshape(concat({given.sizes(0, 2), given.size(2) / size, size}).fed());
  unify(turning, stated > 0 ? stated : x.shape()[3], "twice the width of cos_cache");
  const Expr ids = n.input(kPositions);
  const Expr positions =
      ids.rank() == 2 ? ids : (ids.reshape(Ints{1}) + counting(n, x.size(packed ? 1 : 2))).unsqueeze(Ints{0});
  const Expr y = rotate_at(n, x, kCos, positions, packed ? 2 : 1, n.get_bool("interleaved"));
  return packed ? join_heads(y) : y;
}

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(Lowering& n)
      : n_(n),
        tokens_(with_rank(n.input(kQ), 3).size(1)),
        total_(n.input(kTotal).cast(DType::kInt64).reshape(Ints{1})),
        is_first_(tokens_.with("equal", total_)),
        ends_(n.input(kLastKeys).cast(DType::kInt64).reshape(Ints{-1}) + n.ints({1})),
        starts_(where(is_first_, n.ints({0}), ends_ - tokens_)),
        positions_(starts_.unsqueeze(Ints{1}) + counting(n, tokens_)) {}

  void lower() {
    require(n_.has_input(kK) == n_.has_input(kV), "key and value must come together");
    require(n_.has_input(kPastKey) == n_.has_input(kPastValue), "past_key and past_value must come together");
    const auto [queries, keys, values] = heads();
    const Expr q = swap_heads_and_tokens(rotated(queries));
    const Expr k = cached(kPastKey, 1, rotated(keys));
    const Expr v = cached(kPastValue, 2, values);
    const bool is_plain = n_.get_float("softcap", 0) <= 0 && !has_sink();
    n_.set_output(0, join_heads(swap_heads_and_tokens(is_plain ? fused(q, k, v) : written_out(q, k, v))));
  }

 private:
  enum Input : uint8_t {
    kQ,
    kK,
    kV,
    kPastKey,
    kPastValue,
    kLastKeys,
    kTotal,
    kCos,
    kSin,
    kPositionIds,
    kScoreBias,
    kSink
  };

  std::array<Expr, 3> heads() const {
    if (n_.has_input(kK))
      return {split_heads(n_, n_.input(kQ), "num_heads"), split_heads(n_, n_.input(kK), "kv_num_heads"),
              split_heads(n_, n_.input(kV), "kv_num_heads")};
    const Ints counts{n_.get_int("num_heads"), n_.get_int("kv_num_heads"), n_.get_int("kv_num_heads")};
    const Expr all = split_heads(n_, n_.input(kQ), checked_add(counts[0], checked_mul(2, counts[1])),
                                 "num_heads + 2·kv_num_heads");
    const std::vector<ValueId> parts =
        n_.builder().add_multi("split", {all}, {{"axis", 2}, {"sizes", counts}}, 3);
    return {n_.expr(parts[0]), n_.expr(parts[1]), n_.expr(parts[2])};
  }

  Expr rotated(Expr x) const {
    if (!n_.get_bool("do_rotary")) return x;
    Expr positions = positions_;
    if (n_.has_input(kPositionIds)) {
      // A first prompt counts up from its first id.
      const Expr ids = with_rank(n_.input(kPositionIds), 2);
      positions = where(is_first_, ids.reshape(Ints{-1}).slice(0, Ints{0}, Ints{1}) + positions_, ids);
    }
    return rotate_at(n_, x, kCos, positions, 2, n_.get_bool("rotary_interleaved"));
  }

  /// Sets the output to the present, and returns the part of that which any row uses.
  Expr cached(Input past, int output, Expr heads) const {
    const Expr update = swap_heads_and_tokens(heads);
    const Expr present =
        n_.add("updateCache",
               {n_.has_input(past) ? n_.input(past) : update.slice(2, Ints{0}, Ints{0}), update, starts_},
               {{"length", total_.fed()}});
    n_.set_output(output, present);
    return present.slice(2, Ints{0}, total_.fed());
  }

  bool is_causal() const { return n_.get_bool("causal", true); }
  bool has_sink() const { return n_.has_input(kSink) || n_.get_int("smooth_softmax", -1) == 1; }

  /// What is added to the scores.
  Expr mask(DType dtype) const {
    const Expr keys = counting(n_, total_);
    const Expr own = positions_.unsqueeze(Ints{1, 3});
    Expr visible = keys.with("less", ends_.unsqueeze(Ints{1, 2, 3}));
    if (is_causal()) visible = visible.with("and", keys.with("lessEqual", own));
    if (const int64_t window = n_.get_int("local_window_size", -1); window > 0)
      visible = visible.with("and", keys.with("greater", own - n_.ints({window})));
    const Expr bias = n_.has_input(kScoreBias)
                          ? n_.input(kScoreBias).slice(-1, Ints{0}, total_.fed()).cast(dtype)
                          : n_.scalar(dtype, 0);
    return where(visible, bias, bias.scalar(kHidden));
  }

  Expr fused(Expr q, Expr k, Expr v) const {
    // The mask hides all that this does, but this saves the work.
    Attributes attrs{{"causal", is_causal()}, {"past", (total_ - tokens_).fed()}};
    if (const std::optional<double> factor = nonzero_scale(n_)) attrs.set("scale", *factor);
    return n_.add("attention", {q, k, v, mask(q.dtype())}, attrs);
  }

  Expr written_out(Expr q, Expr k, Expr v) const {
    const double cap = n_.get_float("softcap", 0);
    const Expr products = scores_of(n_, q.widened(), k.widened(), nonzero_scale(n_));
    Expr scores = (cap > 0 ? (products / cap).apply("tanh") * cap : products) + mask(products.dtype());
    if (has_sink()) {
      const Expr sink =
          n_.has_input(kSink) ? n_.input(kSink).widened().unsqueeze(Ints{1, 2}) : scores.scalar(0);
      scores = concat({scores, sink.broadcast_to(concat({scores.sizes(0, 3), n_.ints({1})}).fed())}, 3);
    }
    const Expr peaks = scores.apply("reduceMax", {{"axes", Ints{-1}}, {"keepDims", true}});
    const Expr weights =
        where(peaks.with("equal", peaks.scalar(kHidden)), peaks.scalar(0), scores.apply("softmax"));
    return weights.slice(3, Ints{0}, total_.fed())
        .with("matmul", repeat_heads(n_, v.widened(), q))
        .cast(q.dtype());
  }

  Lowering& n_;
  Expr tokens_;
  Expr total_;
  Expr is_first_;  // Whether this is the first prompt.
  // By row.
  Expr ends_;
  Expr starts_;
  Expr positions_;
};

LoweringTable::Modes unsupported_in_group_query(const Lowering& n) {
  constexpr int kFirstRefusedInput = 12;
  constexpr std::array kRefusedInputs{"k_scale", "v_scale", "q_norm_weight", "k_norm_weight",
                                      "query_seqlens"};
  LoweringTable::Modes modes;
  for (int i = 0; i < std::ssize(kRefusedInputs); ++i) {
    if (n.names_input(kFirstRefusedInput + i)) modes.push_back(str("input ", kRefusedInputs[i]));
  }
  for (const std::string_view name : {"qk_output", "sliding_window_cache"}) {
    if (n.get_int(name, 0) != 0) modes.push_back(str(name, '=', n.get_int(name)));
  }
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
    if (n.get_string(name, "NONE") != "NONE") modes.push_back(str(name, '=', quote(n.get_string(name))));
  }
  return modes;
}

}  // namespace

void register_group_query_attention(LoweringTable& table) {
  table.add("com.microsoft.GroupQueryAttention", [](Lowering& n) { GroupQueryAttention(n).lower(); });
  table.limit("com.microsoft.GroupQueryAttention", unsupported_in_group_query);
  table.add("com.microsoft.RotaryEmbedding", rotary_embedding_at_ids);
}

}  // namespace weft::onnx
