// What the lowerings of the ai.onnx.ml domain share.
#pragma once

#include "graph/import/onnx/lowering.h"

namespace weft::onnx {

/// In the order of TreeEnsemble's post_transform.
enum class PostTransform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

/// The position of `name` among the `choices`. Fails if it is not there.
int choice_of(std::string_view attribute, std::string_view name, std::span<const std::string_view> choices);
PostTransform post_transform_of(const Lowering& n);
Expr transformed(Expr scores, PostTransform transform);

/// `x` as [rows, features], where a vector is one row.
Expr as_rows(Expr x);
/// The attribute `name`, or else the tensor `name_as_tensor`; empty if there is neither.
Floats floats_or_tensor(const Lowering& n, std::string_view name);
Expr float_constant(const Lowering& n, const Floats& values, const Shape& shape,
                    DType dtype = DType::kFloat32);

/// From `classlabels_strings`, or else from the list of ints that has this name.
Tensor class_labels(const Lowering& n, std::string_view ints);
/// The label of each row's largest score.
Expr best_label(Expr scores, const Tensor& labels);
/// The scores of two classes, from the column of the second: a probability, or else a margin.
Expr both_classes(Expr second, bool is_probability);

/// For each element of `x`, the value beside the first key that equals it, or else `fallback`.
Expr look_up(Expr x, const Tensor& keys, const Tensor& values, const Tensor& fallback);

}  // namespace weft::onnx
