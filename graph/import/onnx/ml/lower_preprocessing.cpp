// The scalers, imputers, encoders and vectorisers of the ai.onnx.ml domain.
#include <cmath>
#include <numeric>

#include "graph/import/onnx/ml/classical.h"
#include "ops/core/copy.h"
#include "ops/core/strings.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::onnx {
namespace {

/// One number for all the features, or one for each.
Expr by_feature(const Lowering& n, const Floats& values, DType dtype) {
  return float_constant(n, values, values.size() == 1 ? Shape{} : Shape{std::ssize(values)}, dtype);
}

Expr scaler(Lowering& n) {
  const Expr x = n.input().cast(n.input().dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32);
  const auto attribute = [&](std::string_view name, double neutral) {
    return by_feature(n, n.get_floats(name, Floats{neutral}), x.dtype());
  };
  return ((x - attribute("offset", 0)) * attribute("scale", 1)).cast(DType::kFloat32);
}

Expr normalizer(Lowering& n) {
  constexpr std::array<std::string_view, 3> kNorms{"MAX", "L1", "L2"};
  const Expr x = n.input().cast(DType::kFloat32);
  const Attributes each_row{{"axes", Ints{-1}}, {"keepDims", true}};
  const int kind = choice_of("norm", n.get_string("norm", "MAX"), kNorms);
  const Expr norm = kind == 2 ? (x * x).apply("reduceSum", each_row).apply("sqrt")
                              : x.apply("abs").apply(kind == 0 ? "reduceMax" : "reduceSum", each_row);
  return x / where(norm.with("equal", norm.scalar(0)), norm.scalar(1), norm);
}

Expr imputer(Lowering& n) {
  const Expr x = n.input();
  if (!kFloatTypes.contains(x.dtype())) {
    const Expr replaced = n.constant(Tensor::scalar(n.get_int("replaced_value_int64", 0))).cast(x.dtype());
    return where(x.with("equal", replaced), n.ints(n.get_ints("imputed_value_int64s")).cast(x.dtype()), x);
  }
  const double replaced = n.get_float("replaced_value_float", 0);
  return where(std::isnan(replaced) ? x.apply("isNan") : x.with("equal", x.scalar(replaced)),
               by_feature(n, n.get_floats("imputed_value_floats"), x.dtype()), x);
}

Expr binarizer(Lowering& n) {
  const Expr x = kRealTypes.contains(n.input().dtype()) ? n.input() : n.input().cast(DType::kFloat64);
  return x.with("greater", x.scalar(n.get_float("threshold", 0))).cast(n.input().dtype());
}

Expr array_feature_extractor(Lowering& n) {
  const Expr picked = n.input().with("gather", n.input(1).reshape(Ints{-1}), {{"axis", -1}});
  return picked.rank() == 1 ? picked.unsqueeze(Ints{0}) : picked;
}

Expr feature_vectorizer(Lowering& n) {
  const Ints widths = n.get_ints("inputdimensions");
  require(std::ssize(widths) == n.input_count(), "it has ", widths.size(), " inputdimensions for ",
          n.input_count(), " inputs");
  std::vector<Expr> parts;
  for (int i = 0; i < n.input_count(); ++i) {
    const Expr x = n.input(i).cast(DType::kFloat32);
    const Expr rows = x.rank() > 2 ? x.apply("collapse", {{"axis", 1}}) : as_rows(x);
    // A negative pad cuts.
    const Expr pads = concat({n.ints({0}), n.ints({widths[i]}) - rows.size(1)});
    parts.push_back(rows.apply("pad", {{"axes", Ints{1}}, {"pads", pads.fed()}}));
  }
  return concat(parts, 1);
}

Tensor positions_up_to(int64_t count) {
  Ints positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return Tensor::vector(positions);
}

Expr one_hot_encoder(Lowering& n) {
  const Tensor categories = n.input().dtype() == DType::kString ? n.get_string_tensor("cats_strings")
                                                                : Tensor::vector(n.get_ints("cats_int64s"));
  const int64_t count = categories.size();
  Expr positions = look_up(n.input(), categories, positions_up_to(count), Tensor::scalar(count));
  if (!n.get_bool("zeros", true)) {
    positions = positions.with("assert", positions.with("less", n.constant(Tensor::scalar(count))),
                               {{"message", "the input holds an unknown category"}});
  }
  return positions.with("oneHot", float_constant(n, {0, 1}, {2}), {{"depth", count}});
}

/// The attribute `keys_*` or `values_*`, whichever the node has.
Tensor listed(const Lowering& n, std::string_view what) {
  if (n.has(str(what, "_tensor"))) return n.get_tensor(str(what, "_tensor"));
  if (n.has(str(what, "_strings"))) return n.get_string_tensor(str(what, "_strings"));
  if (!n.has(str(what, "_floats"))) return Tensor::vector(n.get_ints(str(what, "_int64s")));
  const Floats values = n.get_floats(str(what, "_floats"));
  return from_floats(DType::kFloat32, {std::ssize(values)}, values);
}

Tensor default_value(const Lowering& n, DType dtype) {
  if (n.has("default_tensor")) return n.get_tensor("default_tensor");
  if (dtype == DType::kString) return from_strings({}, std::array{n.get_string("default_string", "_Unused")});
  if (dtype == DType::kInt64) return Tensor::scalar(n.get_int("default_int64", -1));
  return from_floats(dtype, {}, {kFloatTypes.contains(dtype) ? n.get_float("default_float", -0.0) : -1});
}

/// From the strings to the integers or back, as the input's dtype says.
Expr either_way(const Lowering& n, const Tensor& strings, const Tensor& integers) {
  const bool from_text = n.input().dtype() == DType::kString;
  const Tensor& values = from_text ? integers : strings;
  return look_up(n.input(), from_text ? strings : integers, values, default_value(n, values.dtype()));
}

Expr label_encoder(Lowering& n) {
  if (n.has("classes_strings")) {
    const Tensor classes = n.get_string_tensor("classes_strings");
    return either_way(n, classes, positions_up_to(classes.size()));
  }
  const Tensor values = listed(n, "values");
  return look_up(n.input(), listed(n, "keys"), values, default_value(n, values.dtype()));
}

Expr category_mapper(Lowering& n) {
  return either_way(n, n.get_string_tensor("cats_strings"), Tensor::vector(n.get_ints("cats_int64s")));
}

// Maps are matrices already: see annotate.h.
Expr zip_map(Lowering& n) {
  const int64_t keys = class_labels(n, "classlabels_int64s").size();
  const Expr rows = as_rows(n.input());
  require(!differs(rows.shape()[1], keys), "it has ", keys, " labels for the columns of ", rows.type());
  return rows;
}

}  // namespace

void register_preprocessing(LoweringTable& table) {
  table.add("ai.onnx.ml.Scaler", scaler);
  table.add("ai.onnx.ml.Normalizer", normalizer);
  table.add("ai.onnx.ml.Imputer", imputer);
  table.add("ai.onnx.ml.Binarizer", binarizer);
  table.add("ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor);
  table.add("ai.onnx.ml.FeatureVectorizer", feature_vectorizer);
  table.add("ai.onnx.ml.OneHotEncoder", one_hot_encoder);
  table.add("ai.onnx.ml.LabelEncoder", label_encoder);
  table.add("ai.onnx.ml.CategoryMapper", category_mapper);
  table.add("ai.onnx.ml.ZipMap", zip_map);
  table.add("ai.onnx.ml.DictVectorizer", [](Lowering& n) { return n.input(); });
}

}  // namespace weft::onnx
