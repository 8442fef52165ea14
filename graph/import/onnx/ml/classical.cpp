#include "graph/import/onnx/ml/classical.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/ml/key_order.h"

namespace weft::onnx {
namespace {

// Scores of zero take no part, and stay zero.
Expr softmax_of_nonzero(Expr scores) {
  const Expr counts = scores.apply("abs").with("greater", scores.scalar(1e-7));
  return where(counts, where(counts, scores, scores.scalar(-HUGE_VAL)).apply("softmax"), scores.scalar(0));
}

// By Winitzki's approximation of the inverse of erf, as ONNX's reference defines it.
Expr probit(Expr probability) {
  constexpr double kA = 0.147;
  const Expr x = probability * 2.0 - 1.0;
  const Expr logarithm = ((1.0 - x) * (1.0 + x)).apply("log");
  const Expr middle = logarithm * 0.5 + 2 / (std::numbers::pi * kA);
  const Expr square = (middle * middle - logarithm / kA).apply("sqrt") - middle;
  return x.apply("sign") * square.apply("sqrt") * std::numbers::sqrt2;
}

template <class T>
Ints rising_order(const Tensor& keys) {
  Ints order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, key_precedes<T>, [&](int64_t i) { return keys.data<T>()[i]; });
  return order;
}

}  // namespace

int choice_of(std::string_view attribute, std::string_view name, std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, name);
  if (found == choices.end()) fail(attribute, " is ", quote(name), "; expected one of ", quote_all(choices));
  return static_cast<int>(found - choices.begin());
}

PostTransform post_transform_of(const Lowering& n) {
  constexpr std::array<std::string_view, 5> kNames{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<PostTransform>(
      choice_of("post_transform", n.get_string("post_transform", "NONE"), kNames));
}

Expr transformed(Expr scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::kSoftmax: return scores.apply("softmax");
    case PostTransform::kLogistic: return scores.apply("sigmoid");
    case PostTransform::kSoftmaxZero: return softmax_of_nonzero(scores);
    case PostTransform::kProbit: return probit(scores);
    default: return scores;
  }
}

Expr as_rows(Expr x) {
  if (x.type().ranked && x.rank() == 2) return x;
  require(!x.type().ranked || x.rank() == 1, "the input is ", x.type(), "; expected [rows, features]");
  return x.apply("collapse", {{"axis", -1}});
}

Floats floats_or_tensor(const Lowering& n, std::string_view name) {
  const std::string tensor = str(name, "_as_tensor");
  return n.has(tensor) ? to_floats(n.get_tensor(tensor)) : n.get_floats(name, Floats{});
}

Expr float_constant(const Lowering& n, const Floats& values, const Shape& shape, DType dtype) {
  return n.constant(from_floats(dtype, shape, values));
}

Tensor class_labels(const Lowering& n, std::string_view ints) {
  const Tensor strings = n.get_string_tensor("classlabels_strings");
  return strings.size() > 0 ? strings : Tensor::vector(n.get_ints(ints));
}

Expr best_label(Expr scores, const Tensor& labels) {
  const Dim classes = scores.shape()[1];
  require(!differs(classes, labels.size()), "it has ", labels.size(), " labels for ", classes, " classes");
  const Expr best = scores.apply("argMax", {{"axis", 1}});
  const auto is_own_position = [next = int64_t{0}](int64_t label) mutable { return label == next++; };
  if (labels.dtype() == DType::kInt64 && std::ranges::all_of(to_ints(labels), is_own_position)) return best;
  return Expr(scores.builder(), scores.builder().constant(labels)).with("gather", best);
}

Expr both_classes(Expr second, bool is_probability) {
  return concat({is_probability ? 1.0 - second : -second, second}, 1);
}

Expr look_up(Expr x, const Tensor& keys, const Tensor& values, const Tensor& fallback) {
  require(keys.size() == values.size(), "it has ", keys.size(), " keys for ", values.size(), " values");
  require((keys.dtype() == DType::kString) == (x.dtype() == DType::kString), "the input is ", x.type(),
          ", but its keys are ", keys);
  const DType dtype = kIntegerTypes.contains(keys.dtype()) ? DType::kInt64 : keys.dtype();
  const Tensor flat_keys = keys.reshaped({keys.size()});
  const Tensor wide_keys =
      dtype == keys.dtype() ? flat_keys : evaluate("cast", {flat_keys}, {{"dtype", dtype}});
  Ints order;
  BUILD_SINGLE_SELECTOR(dtype, order = rising_order, (wide_keys), WEFT_KEY_TYPES);
  const auto constant = [&](const Tensor& tensor) { return Expr(x.builder(), x.builder().constant(tensor)); };
  const auto sorted = [&](const Tensor& vector) {
    return evaluate("gather", {vector, Tensor::vector(order)});
  };
  const Expr table =
      concat({constant(sorted(values.reshaped({values.size()}))), constant(fallback).reshape(Ints{1})});
  return table.with("gather", x.cast(dtype).with("findKeys", constant(sorted(wide_keys))));
}

}  // namespace weft::onnx
