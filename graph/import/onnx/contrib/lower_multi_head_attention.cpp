// ONNX Runtime's Attention, QAttention and MultiHeadAttention.
#include <array>
#include <tuple>
#include <utility>

#include "graph/import/onnx/standard/heads.h"
#include "graph/import/ranks.h"

namespace weft::onnx {
namespace {

/// All swapped, and the keys and values with their past.
struct Heads {
  Expr q;
  Expr k;
  Expr v;
  Expr past;  ///< How many of the keys that is.
};

/// Whether each key counts, as [batch, 1, queries or 1, keys].
Expr kept_keys(const Lowering& n, Expr mask, const Heads& heads) {
  require(mask.rank() >= 1 && mask.rank() <= 3, "the mask is ", mask.type(), "; expected 1 to 3 axes");
  if (mask.rank() > 1)
    return mask.with("greater", mask.scalar(0)).unsqueeze(mask.rank() == 2 ? Ints{1, 2} : Ints{1});
  const Dim rows = heads.q.shape()[0];
  const Dim size = mask.shape()[0];
  require(!differs(size, rows) || !differs(size, rows * 2) || !differs(size, rows * 3 + 2), "the mask has ",
          size, " elements; expected ", rows, ", ", rows * 2, " or ", rows * 3 + 2);
  const Expr batch = heads.q.size(0);
  const Expr twice = batch + batch;
  const Expr keys = counting(n, heads.k.size(2));
  const auto by_row = [&](Expr bounds) {
    return bounds.cast(DType::kInt64).reshape(concat({batch, n.ints({1, 1, 1})}).fed());
  };
  const Expr before_end =
      keys.with("less", by_row(size == rows ? mask : mask.slice(0, Ints{0}, batch.fed())));
  if (size == rows) return before_end;
  // Only a mask of twice the batch has starts after its ends.
  const Expr starts = by_row(concat({mask, mask}).slice(0, batch.fed(), twice.fed())) *
                      mask.size(0).with("equal", twice).cast(DType::kInt64);
  return before_end.with("and", keys.with("greaterEqual", starts));
}

/// The last query sees every key, however many there are.
Expr causal_mask(const Lowering& n, const Heads& heads) {
  const Expr queries = counting(n, heads.q.size(2)).unsqueeze(Ints{1});
  const Expr visible = counting(n, heads.k.size(2))
                           .with("lessEqual", queries + heads.past)
                           .with("or", queries.with("equal", heads.q.size(2) - n.ints({1})));
  return where(visible, heads.q.scalar(0), heads.q.scalar(kHidden));
}

/// Sets output 0, and the scores if `scores_output` is wanted.
void attend(Lowering& n, const Heads& heads, Expr padding, Expr bias, bool one_key_each,
            std::optional<int> scores_output = {}) {
  Expr mask = bias;
  const auto add_to_mask = [&](Expr term) { mask = mask.present() ? mask + term : term; };
  if (padding.present())
    add_to_mask(where(kept_keys(n, padding, heads), heads.q.scalar(0),
                      heads.q.scalar(n.get_float("mask_filter_value", -10000))));
  const bool gives_scores = scores_output && n.wants(*scores_output);
  const bool causal = n.get_bool("unidirectional");
  const bool masks_itself = causal && one_key_each && !gives_scores;
  if (causal && !masks_itself) add_to_mask(causal_mask(n, heads));
  const std::optional<double> scale = nonzero_scale(n);
  Attributes attrs = masks_itself ? Attributes{{"causal", true}, {"past", heads.past.fed()}} : Attributes{};
  if (scale) attrs.set("scale", *scale);
  n.set_output(
      0, join_heads(swap_heads_and_tokens(n.add("attention", {heads.q, heads.k, heads.v, mask}, attrs))));
  if (!gives_scores) return;
  const Expr scores = scores_of(n, heads.q, heads.k, scale);
  n.set_output(*scores_output, mask.present() ? scores + mask : scores);
}

Expr swapped_heads(const Lowering& n, Expr x) {
  return swap_heads_and_tokens(split_heads(n, x, "num_heads"));
}

/// The keys or values after a step, and those of them that are in use. Without a `filled` length, the past is
/// full.
std::pair<Expr, Expr> extended(const Lowering& n, Expr past, Expr update, Expr filled) {
  if (!filled.present()) {
    const Expr present = concat({past, update}, 2);
    return {present, present};
  }
  const Fed total = (filled + update.size(2)).fed();
  const Expr present =
      n.add("updateCache", {past, update, filled.broadcast_to(update.size(0).fed())}, {{"length", total}});
  return {present, present.slice(2, Ints{0}, total)};
}

/// Puts the past before the heads' own keys and values, and returns the present ones.
std::array<Expr, 2> prepend_past(const Lowering& n, Heads& heads, Expr keys, Expr values, Expr length) {
  const Expr filled = length.present() ? length.cast(DType::kInt64).reshape(Ints{1}) : length;
  std::array<Expr, 2> presents;
  std::tie(presents[0], heads.k) = extended(n, keys, heads.k, filled);
  std::tie(presents[1], heads.v) = extended(n, values, heads.v, filled);
  heads.past = filled.present() ? filled : keys.size(2);
  return presents;
}

/// In a beam search, `beams` [batch, beam, token] tells in which beam of its batch a row finds each past
/// token.
Expr along_beams(const Lowering& n, Expr x, Expr beams, Expr past) {
  const Expr firsts = (counting(n, beams.size(0)) * beams.size(1)).unsqueeze(Ints{1, 2});
  const Expr rows = (beams.slice(2, Ints{0}, past.fed()).cast(DType::kInt64) + firsts)
                        .reshape(concat({x.size(0), n.ints({1}), past, n.ints({1})}).fed());
  const Expr earlier = x.slice(2, Ints{0}, past.fed());
  return concat({earlier.with("gatherElements", rows.broadcast_to(earlier.sizes().fed())),
                 x.slice(2, past.fed(), x.size(2).fed())},
                2);
}

/// Of Attention and QAttention. `projected` has Q, K and V side by side.
void attend_to_projection(Lowering& n, Expr projected, Expr padding, Expr past, Expr bias = {},
                          Expr past_length = {}) {
  const Dim width = projected.shape().back();
  const Ints sizes = n.has("qkv_hidden_sizes") ? n.get_ints("qkv_hidden_sizes") : Ints(3, width.value() / 3);
  require(sizes.size() == 3 && sizes[0] == sizes[1] && sizes[0] > 0 && sizes[2] > 0 &&
              !differs(Dim(sizes[0]) * 2 + sizes[2], width),
          "the weights have ", width, " columns, which Q, K and V cannot share as ", Attribute(sizes));
  const std::vector<ValueId> parts =
      n.builder().add_multi("split", {projected}, {{"axis", -1}, {"sizes", sizes}}, 3);
  Heads heads{swapped_heads(n, n.expr(parts[0])), swapped_heads(n, n.expr(parts[1])),
              swapped_heads(n, n.expr(parts[2])), n.ints({0})};
  std::array presents{heads.k, heads.v};
  if (past.present()) {
    require(past.rank() == 5 && !differs(past.shape()[0], 2), "the past is ", past.type(),
            "; expected [2, batch, heads, tokens, size]");
    const auto half = [&](int64_t index) {
      return past.slice(0, Ints{index}, Ints{index + 1}).squeeze(Ints{0});
    };
    presents = prepend_past(n, heads, half(0), half(1), past_length);
  }
  if (n.wants(1)) n.set_output(1, concat({presents[0].unsqueeze(Ints{0}), presents[1].unsqueeze(Ints{0})}));
  attend(n, heads, padding, bias, true);
}

void projecting_attention(Lowering& n) {
  enum Input : uint8_t { kX, kWeights, kBias, kPadding, kPast, kScoreBias, kPastLength };
  const Expr product = with_rank(n.input(kX), 3).with("matmul", n.input(kWeights));
  attend_to_projection(n, n.has_input(kBias) ? product + n.input(kBias) : product, n.optional_input(kPadding),
                       n.optional_input(kPast), n.optional_input(kScoreBias),
                       n.get_bool("past_present_share_buffer") ? n.input(kPastLength) : Expr());
}

void quantized_attention(Lowering& n) {
  enum Input : uint8_t {
    kX,
    kWeights,
    kBias,
    kXScale,
    kWeightScale,
    kPadding,
    kXZeroPoint,
    kWeightZeroPoint,
    kPast
  };
  const Expr sums =
      n.add("matmulInteger", {with_rank(n.input(kX), 3), n.input(kWeights), n.optional_input(kXZeroPoint),
                              n.optional_input(kWeightZeroPoint)});
  const Expr scaled = sums.cast(DType::kFloat32) *
                      (n.input(kXScale).widened().reshape(Ints{}) * n.input(kWeightScale).widened());
  attend_to_projection(n, scaled.cast(n.input(kBias).dtype()) + n.input(kBias), n.optional_input(kPadding),
                       n.optional_input(kPast));
}

void multi_head_attention(Lowering& n) {
  enum Input : uint8_t { kQ, kK, kV, kBias, kPadding, kScoreBias, kPastKey, kPastValue, kPastLength, kBeams };
  require(n.has_input(kPastKey) == n.has_input(kPastValue), "past_key and past_value must come together");
  // Those that are absent are packed into the one before, as [batch, tokens, heads, 2 or 3, size].
  const int packed = n.has_input(kV) ? kBias : n.has_input(kK) ? kK : kQ;
  std::array<Expr, 3> parts;
  Expr start = n.ints({0});
  for (int i = kQ; i <= kV; ++i) {
    const Expr x = i < packed ? n.input(i)
                              : join_heads(with_rank(n.input(packed), 5)
                                               .slice(3, Ints{i - packed}, Ints{i - packed + 1})
                                               .squeeze(Ints{3}));
    parts[i] = x;
    if (i != kQ && x.type().ranked && x.rank() == 4) continue;
    const Expr end = start + x.size(2);
    parts[i] = swapped_heads(n, n.has_input(kBias) ? x + n.input(kBias).slice(0, start.fed(), end.fed()) : x);
    start = end;
  }
  Heads heads{parts[kQ], parts[kK], parts[kV], n.ints({0})};
  const bool one_key_each = heads.q.shape()[2] == heads.k.shape()[2];
  std::array presents{heads.k, heads.v};
  if (n.has_input(kPastKey))
    presents = prepend_past(n, heads, n.input(kPastKey), n.input(kPastValue), n.optional_input(kPastLength));
  n.set_output(1, presents[0]);
  n.set_output(2, presents[1]);
  for (Expr* x : {&heads.k, &heads.v}) {
    if (n.has_input(kPastKey) && n.has_input(kBeams))
      *x = along_beams(n, *x, with_rank(n.input(kBeams), 3), heads.past);
  }
  attend(n, heads, n.optional_input(kPadding), n.optional_input(kScoreBias), one_key_each, 3);
}

LoweringTable::Modes unsupported_in_attention(const Lowering& n) {
  LoweringTable::Modes modes;
  if (n.get_bool("do_rotary")) modes.emplace_back("do_rotary=1");
  if (n.op_type() == "QAttention" && n.get_bool("past_present_share_buffer"))
    modes.emplace_back("past_present_share_buffer=1");
  return modes;
}

}  // namespace

void register_multi_head_attention(LoweringTable& table) {
  table.add("com.microsoft.Attention", projecting_attention);
  table.limit("com.microsoft.Attention", unsupported_in_attention);
  table.add("com.microsoft.QAttention", quantized_attention);
  table.limit("com.microsoft.QAttention", unsupported_in_attention);
  table.add("com.microsoft.MultiHeadAttention", multi_head_attention);
}

}  // namespace weft::onnx
