// Attention, and the ops that stand around it in language models.
#include <array>

#include "graph/import/onnx/standard/heads.h"
#include "graph/import/ranks.h"

namespace weft::onnx {
namespace {

/// Whether the heads share the last of 3 axes. Without a rank, the attribute that counts them tells.
bool packs_heads(const Lowering& n, std::string_view attribute) {
  return n.input().type().ranked ? n.input().rank() == 3 : n.has(attribute);
}

std::optional<double> given_scale(const Lowering& n) {
  return n.has("scale") ? std::optional(n.get_float("scale")) : std::nullopt;
}

DType computing_type(Expr x) { return x.dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32; }

class AttentionLowering {
 public:
  explicit AttentionLowering(Lowering& n)
      : n_(n),
        packed_heads_(packs_heads(n, "q_num_heads")),
        q_(by_head(0, "q_num_heads")),
        k_(after_past(kPastKey, by_head(1, "kv_num_heads"))),
        v_(after_past(kPastValue, by_head(2, "kv_num_heads"))),
        past_(n.has_input(kPastKey) ? n.input(kPastKey).size(2) : n.ints({0})) {
    require(n.has_input(kPastKey) == n.has_input(kPastValue), "past_key and past_value must come together");
    if (n.has_input(kMask)) mask_ = padded_mask();
  }

  void lower() {
    n_.set_output(1, k_);
    n_.set_output(2, v_);
    const bool is_plain = !n_.wants(3) && n_.get_float("softcap", 0) <= 0 && q_.dtype() != DType::kFloat64 &&
                          q_.dtype() == v_.dtype();
    const Expr y = is_plain ? fused() : written_out();
    n_.set_output(0, packed_heads_ ? join_heads(swap_heads_and_tokens(y)) : y);
  }

 private:
  enum Input : uint8_t { kMask = 3, kPastKey, kPastValue, kKeyCounts };

  Expr by_head(int index, std::string_view heads) const {
    const Expr x = with_rank(n_.input(index), packed_heads_ ? 3 : 4);
    if (packed_heads_) return swap_heads_and_tokens(split_heads(n_, x, heads));
    require(x.rank() == 4, "input ", index, " is ", x.type(),
            "; expected Q, K and V all of rank 3 or all of rank 4");
    return x;
  }

  Expr after_past(int past, Expr current) const {
    return n_.has_input(past) ? concat({n_.input(past), current}, 2) : current;
  }

  /// Since opset 24 a mask may stop short of the last key, and hides the rest.
  Expr padded_mask() const {
    const Expr given = n_.input(kMask);
    const bool is_bool = given.dtype() == DType::kBool;
    const Expr mask = is_bool ? given : given.cast(q_.dtype());
    const bool complete = mask.type().ranked && (mask.rank() == 0 || mask.shape().back() == k_.shape()[2]);
    if (n_.opset() < 24 || complete) return mask;
    const Expr pads = concat({n_.ints({0}), k_.size(2) - mask.size(-1)});
    return mask.with("pad", mask.scalar(is_bool ? 0 : kHidden), {{"pads", pads.fed()}, {"axes", Ints{-1}}});
  }

  void show_only(Expr visible) {
    if (!mask_.present()) {
      mask_ = visible;
    } else {
      mask_ = mask_.dtype() == DType::kBool ? mask_.with("and", visible)
                                            : where(visible, mask_, mask_.scalar(kHidden));
    }
  }

  /// Adds to the mask what depends on positions: padding, a window, and if asked, causality.
  void mask_by_position(bool causal) {
    const Expr keys = counting(n_, k_.size(2));
    Expr first_query = past_;
    if (n_.has_input(kKeyCounts)) {
      const Expr counts = n_.input(kKeyCounts).unsqueeze(Ints{1, 2, 3});
      show_only(keys.with("less", counts));
      if (!n_.has_input(kPastKey)) first_query = counts - q_.size(2);
    }
    const Expr ahead = keys - (counting(n_, q_.size(2)).unsqueeze(Ints{1}) + first_query);
    const int64_t right = causal ? 0 : n_.get_int("right_window_size", -1);
    const int64_t left = n_.get_int("left_window_size", -1);
    if (right >= 0) show_only(ahead.with("lessEqual", n_.ints({right})));
    if (left >= 0) show_only(ahead.with("greaterEqual", n_.ints({-left})));
  }

  Expr fused() {
    const bool causal = n_.get_bool("is_causal");
    // The op can be causal by itself, unless each batch has its own offset.
    const bool offsets_differ = n_.has_input(kKeyCounts);
    mask_by_position(causal && offsets_differ);
    Attributes attrs{{"causal", causal && !offsets_differ}, {"past", past_.fed()}};
    n_.copy(attrs, "scale");
    return n_.add("attention", {q_, k_, v_, mask_}, attrs);
  }

  Expr written_out() {
    mask_by_position(n_.get_bool("is_causal"));
    const DType wide = computing_type(q_);
    const Expr scores = scores_of(n_, q_.cast(wide), k_.cast(wide), given_scale(n_));
    const double cap = n_.get_float("softcap", 0);
    const Expr capped = cap > 0 ? (scores / cap).apply("tanh") * cap : scores;
    Expr masked = capped;
    Expr weights = capped.apply("softmax");
    if (mask_.present()) {
      const Expr zero = scores.scalar(0);
      const Expr hidden = scores.scalar(kHidden);
      const Expr bias = mask_.dtype() == DType::kBool ? where(mask_, zero, hidden) : mask_.cast(wide);
      masked = capped + bias;
      const Expr peaks = masked.apply("reduceMax", {{"axes", Ints{-1}}, {"keepDims", true}});
      weights = where(peaks.with("equal", hidden), zero, masked.apply("softmax"));
    }
    const int64_t stage = n_.get_int("qk_matmul_output_mode", 0);
    require(stage >= 0 && stage <= 3, "qk_matmul_output_mode is ", stage, "; expected 0 to 3");
    n_.set_output(3, std::array{scores, capped, masked, weights}[stage].cast(q_.dtype()));
    return weights.with("matmul", repeat_heads(n_, v_.cast(wide), q_)).cast(q_.dtype());
  }

  Lowering& n_;
  bool packed_heads_;
  Expr q_;
  Expr k_;
  Expr v_;
  Expr past_;  // How many keys come before the first query's own.
  Expr mask_;
};

Expr flex_attention(Lowering& n) {
  const Expr q = n.input(0);
  const DType wide = n.get_dtype("softmax_precision", computing_type(q));
  const auto modified = [&](std::string_view modifier, Expr x) {
    if (!n.has(modifier)) return x;
    const std::vector<ValueId> results = n.inline_graph(modifier, {x});
    require(results.size() == 1, modifier, " has ", results.size(), " outputs; expected 1");
    return n.expr(results[0]);
  };
  for (const int index : {0, 1, 2})
    require(n.input(index).rank() == 4, "input ", index, " is ", n.input(index).type(), "; expected 4 axes");
  const Expr scores =
      modified("score_mod", scores_of(n, q.cast(wide), n.input(1).cast(wide), given_scale(n)));
  const Expr weights = modified("prob_mod", scores.apply("softmax"));
  return weights.with("matmul", repeat_heads(n, n.input(2).cast(wide), q)).cast(q.dtype());
}

Expr rotary_embedding(Lowering& n) {
  const bool packed_heads = packs_heads(n, "num_heads");
  const Expr x =
      packed_heads ? split_heads(n, with_rank(n.input(), 3), "num_heads") : with_rank(n.input(), 4);
  const auto table = [&](int index) {
    const Expr by_token =
        n.has_input(3) ? n.input(index).with("gather", n.input(3), {{"axis", 0}}) : n.input(index);
    return by_token.unsqueeze(Ints{packed_heads ? 2 : 1});
  };
  const Expr y =
      rotate(n, x, table(1), table(2), n.get_int("rotary_embedding_dim", 0), n.get_bool("interleaved"));
  return packed_heads ? join_heads(y) : y;
}

void linear_attention(Lowering& n) {
  const std::string_view rule = n.get_string("update_rule", "gated_delta");
  const bool gated = rule == "gated" || rule == "gated_delta";
  const bool delta = rule == "delta" || rule == "gated_delta";
  require(gated || delta || rule == "linear", "update_rule is ", quote(rule),
          "; expected linear, gated, delta or gated_delta");
  require(n.get_int("v_num_heads", 0) == 0 && !n.wants(2), ErrorCode::kUnsupported,
          "v_num_heads and the output of every state are not supported");
  const auto wide = [&](int index) { return n.input(index).cast(DType::kFloat32); };
  Attributes attrs;
  if (n.get_float("scale", 0) != 0) n.copy(attrs, "scale");
  const std::vector<ValueId> results = n.builder().add_multi(
      "linearAttention",
      {split_heads(n, wide(0), "q_num_heads"), split_heads(n, wide(1), "kv_num_heads"),
       split_heads(n, wide(2), "kv_num_heads"), n.has_input(3) ? wide(3) : Expr(),
       gated ? split_heads(n, wide(4), "kv_num_heads") : Expr(), delta ? wide(5) : Expr()},
      attrs, 2);
  n.set_output(0, join_heads(n.expr(results[0])).cast(n.input().dtype()));
  n.set_output(1, n.expr(results[1]).cast(n.input(n.has_input(3) ? 3 : 0).dtype()));
}

void causal_conv_with_state(Lowering& n) {
  const std::string_view activation = n.get_string("activation", "none");
  require(activation == "none" || activation == "silu" || activation == "swish", "activation is ",
          quote(activation), "; expected none, silu or swish");
  const Expr x = n.input(0);
  const Expr weights = n.input(1);
  const int64_t dilation = n.get_int("dilation", 1);
  const Expr remembered = (weights.size(2) - n.ints({1})) * n.ints({dilation});
  const Expr state_shape = concat({x.sizes(0, 2), remembered});
  const Expr past = n.has_input(3) ? n.input(3) : x.scalar(0).broadcast_to(state_shape.fed());
  const Expr history = concat({past.reshape(state_shape.fed()), x}, 2);
  const Expr y = n.add("conv", {history, weights, n.optional_input(2)},
                       {{"groups", weights.size(0).fed()}, {"dilations", Ints{dilation}}});
  n.set_output(0, activation == "none" ? y : y.apply("silu"));
  n.set_output(1, history.slice(2, x.size(2).fed(), history.size(2).fed()));
}

}  // namespace

void register_attention(LoweringTable& table) {
  table.add("Attention", [](Lowering& n) { AttentionLowering(n).lower(); });
  table.add("ai.onnx.preview.FlexAttention", flex_attention);
  table.add("RotaryEmbedding", rotary_embedding);
  table.add("LinearAttention", linear_attention);
  table.add("CausalConvWithState", causal_conv_with_state);
}

}  // namespace weft::onnx
