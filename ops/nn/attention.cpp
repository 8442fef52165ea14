#include "ops/core/op.h"
#include "ops/nn/attention_kernel.h"

namespace weft {
namespace {

constexpr TypeSet kAttentionTypes = kHalfTypes | TypeSet{DType::kFloat32};

/// The batch axes of two operands together. Along the last, the heads, `shared` may have a divisor of the
/// other's.
Dims broadcast_heads(const Dims& batch, Dims shared, std::string_view name) {
  if (batch.empty() || shared.empty()) return broadcast(batch, shared);
  const Dim heads = batch.back();
  const Dim groups = shared.back();
  if (differs(heads, 1) && differs(heads, groups)) {
    require(groups.value() > 0 && heads.value() % groups.value() == 0, name, " has ", groups,
            " heads; expected a divisor of q's ", heads);
    shared.back() = heads;
  } else if (!heads.known() && differs(groups, 1)) {
    shared.back() = Dim::unknown();
  }
  return broadcast(batch, shared);
}

Dims attention_shape(ShapeContext& c) {
  const auto batch_of = [&](int index, std::string_view name) {
    require(c.rank(index) >= 2, name, " has the shape ", c.shape(index), "; expected [..., length, size]");
    return c.shape(index).slice(0, c.rank(index) - 2);
  };
  const auto length = [&](int index) { return c.shape(index)[c.rank(index) - 2]; };
  Dims scores = batch_of(0, "q");
  scores = broadcast_heads(scores, batch_of(1, "k"), "k");
  scores = broadcast_heads(scores, batch_of(2, "v"), "v");
  unify(c.shape(1).back(), c.shape(0).back(), "the last axis of k");
  scores.append(Dims{length(0), length(1)});
  if (c.has_input(kAttentionMask)) {
    require(c.dtype(kAttentionMask) == DType::kBool || c.dtype(kAttentionMask) == c.dtype(), "mask is ",
            c.dtype(kAttentionMask), "; expected bool or ", c.dtype());
    scores = with_context([] { return str("the scores and the mask"); },
                          [&] { return broadcast(scores, c.shape(kAttentionMask)); });
  }
  unify(length(2), scores.back(), "the length of v");
  scores.back() = c.shape(2).back();
  return scores;
}

double attention_flops(const ShapeContext& c) {
  const Dims& y = c.output().shape();
  const auto size = [](Dim dim) { return static_cast<double>(dim.value()); };
  return 2 * size(product(y.slice(0, y.size() - 1))) * size(c.shape(2)[c.rank(2) - 2]) *
         (size(c.shape(0).back()) + size(y.back()));
}

/// So the heads can be written already joined.
bool takes_strided_heads(const StridedOutput& call) {
  return call.inputs[2].size() > 0 && call.output.stride(-1) == 1;
}

}  // namespace

WEFT_DECLARE_OP(attention) {
  op.doc(
        "softmax(scale * q * transpose(k) + mask) * v on [..., heads, length, size] tensors. Batch axes "
        "broadcast, and consecutive heads of q may share one of k and v. `scale` defaults to 1 / "
        "sqrt(size). A bool mask is true where a key is seen. If `causal`, query i sees the keys up to i + "
        "`past`. `zeroRows` says which queries get zero weights in place of NaNs: those that see no key "
        "(\"masked\"), all (\"nan\"), or \"none\".")
      .input("q", kT)
      .input("k", kT)
      .input("v", kT)
      .optional_input("mask", kU)
      .output("y", kT)
      .types(kT, kAttentionTypes)
      .types(kU, kAttentionTypes | TypeSet{DType::kBool})
      .optional_attr("scale", AttrType::kFloat)
      .attr("causal", false)
      .attr("past", 0)
      .choice_attr("zeroRows", {"masked", "nan", "none"})
      .strided()
      .widens_halves()
      .flops(attention_flops)
      .shape(attention_shape)
      .writes_strided(takes_strided_heads)
      .cpu<AttentionSettings, compute_attention>();
}

}  // namespace weft
