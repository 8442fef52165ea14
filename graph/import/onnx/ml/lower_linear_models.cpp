// The linear models and support vector machines of the ai.onnx.ml domain.
#include <algorithm>

#include "base/checked.h"
#include "graph/import/onnx/ml/classical.h"

namespace weft::onnx {
namespace {

Expr feature_rows(const Lowering& n) { return as_rows(n.input().cast(DType::kFloat32)); }

/// The attribute as a matrix of so many rows.
Expr matrix_in(const Lowering& n, std::string_view name, int64_t rows) {
  const Floats values = n.get_floats(name);
  require(rows > 0 && !values.empty() && std::ssize(values) % rows == 0, "it has ", values.size(), ' ', name,
          "; expected a multiple of ", rows);
  return float_constant(n, values, {rows, std::ssize(values) / rows});
}

Expr plus_offsets(const Lowering& n, Expr scores, std::string_view name) {
  const Floats offsets = n.get_floats(name, Floats{});
  return offsets.empty() ? scores : scores + float_constant(n, offsets, {std::ssize(offsets)});
}

Expr dot_products(Expr rows, Expr others) { return rows.with("matmul", others.transpose({1, 0})); }

Expr linear_scores(const Lowering& n, int64_t count) {
  return plus_offsets(n, dot_products(feature_rows(n), matrix_in(n, "coefficients", count)), "intercepts");
}

Expr linear_regressor(Lowering& n) {
  return transformed(linear_scores(n, n.get_int("targets", 1)), post_transform_of(n));
}

void linear_classifier(Lowering& n) {
  const Tensor labels = class_labels(n, "classlabels_ints");
  const PostTransform transform = post_transform_of(n);
  const int64_t count = n.has("intercepts") ? std::ssize(n.get_floats("intercepts")) : labels.size();
  Expr scores = linear_scores(n, count);
  if (count == 1 && labels.size() == 2) scores = both_classes(scores, /*is_probability=*/false);
  n.set_outputs({best_label(scores, labels), transformed(scores, transform)});
}

/// The kernel between each row of the input and each of the vectors.
Expr svm_kernel(const Lowering& n, Expr vectors) {
  constexpr std::array<std::string_view, 4> kKernels{"LINEAR", "POLY", "RBF", "SIGMOID"};
  const std::string_view kind =
      kKernels[choice_of("kernel_type", n.get_string("kernel_type", "LINEAR"), kKernels)];
  const Expr x = feature_rows(n);
  if (kind == "LINEAR") return dot_products(x, vectors);
  const Floats parameters = n.get_floats("kernel_params", Floats(3));
  require(parameters.size() == 3, "it has ", parameters.size(),
          " kernel_params; expected gamma, coef0 and degree");
  const double gamma = parameters[0];
  // Expanded into dot products, the distances between large features would cancel.
  if (kind == "RBF")
    return ((x.unsqueeze(Ints{1}) - vectors).apply("square").apply("reduceSum", {{"axes", Ints{2}}}) * -gamma)
        .apply("exp");
  const Expr inner = dot_products(x, vectors) * gamma + parameters[1];
  return kind == "POLY" ? inner.with("pow", inner.scalar(parameters[2])) : inner.apply("tanh");
}

Expr svm_regressor(Lowering& n) {
  const int64_t count = n.get_int("n_supports", 0);
  const Expr weights = matrix_in(n, "coefficients", 1);
  const Expr features = count > 0 ? svm_kernel(n, matrix_in(n, "support_vectors", count)) : feature_rows(n);
  const Expr scores = plus_offsets(n, dot_products(features, weights), "rho");
  if (!n.get_bool("one_class")) return transformed(scores, post_transform_of(n));
  return where(scores.with("greater", scores.scalar(0)), scores.scalar(1), scores.scalar(-1));
}

/// One classifier for each pair of classes i < j, whose decision is positive for i.
class OneAgainstOne {
 public:
  explicit OneAgainstOne(const Lowering& n) : n_(n) {
    for (const int64_t count : n.get_ints("vectors_per_class")) {
      require(count >= 0, "a class has ", count, " support vectors");
      starts_.push_back(checked_add(starts_.back(), count));
    }
    require(classes() >= 2 && std::ssize(n.get_floats("rho")) == pairs(), "it has ",
            n.get_floats("rho").size(), " of rho for ", classes(), " classes; expected one for each pair");
  }

  int64_t classes() const { return std::ssize(starts_) - 1; }

  // Each vector has a coefficient for each of the other classes.
  Expr decisions() const {
    const int64_t vectors = starts_.back();
    const Floats given = n_.get_floats("coefficients");
    require(std::ssize(given) == checked_mul(vectors, classes() - 1), "it has ", given.size(),
            " coefficients; expected ", classes() - 1, " for each of ", vectors, " support vectors");
    const Tensor weights = Tensor::zeros(DType::kFloat32, {pairs(), vectors});
    for_each_pair([&](int64_t pair, int64_t i, int64_t j) {
      for (const auto& [own, row] : {std::pair(i, j - 1), std::pair(j, i)}) {
        for (int64_t v = starts_[own]; v < starts_[own + 1]; ++v)
          weights.data<float>()[pair * vectors + v] = static_cast<float>(given[row * vectors + v]);
      }
    });
    const Expr kernel = svm_kernel(n_, matrix_in(n_, "support_vectors", vectors));
    return plus_offsets(n_, dot_products(kernel, n_.constant(weights)), "rho");
  }

  // Class j has j votes until the pairs that it loses take them away.
  Expr votes(Expr decisions) const {
    const Tensor changes = Tensor::zeros(DType::kFloat32, {pairs(), classes()});
    Floats unopposed(classes());
    for_each_pair([&](int64_t pair, int64_t i, int64_t j) {
      changes.data<float>()[pair * classes() + i] = 1;
      changes.data<float>()[pair * classes() + j] = -1;
      ++unopposed[j];
    });
    const Expr wins = decisions.with("greater", decisions.scalar(0)).cast(DType::kFloat32);
    return wins.with("matmul", n_.constant(changes)) + float_constant(n_, unopposed, {classes()});
  }

  Expr probabilities(Expr decisions) const {
    constexpr double kLeast = 1e-7;
    const auto by_pair = [&](std::string_view name) {
      return float_constant(n_, n_.get_floats(name), {pairs()});
    };
    const Expr wins = (-(decisions * by_pair("prob_a") + by_pair("prob_b"))).apply("sigmoid");
    return n_.add("clip", {wins, wins.scalar(kLeast), wins.scalar(1 - kLeast)})
        .apply("pairwiseCoupling", {{"classes", classes()}});
  }

 private:
  int64_t pairs() const { return classes() * (classes() - 1) / 2; }

  template <class Visit>
  void for_each_pair(const Visit& visit) const {
    for (int64_t i = 0, pair = 0; i < classes(); ++i) {
      for (int64_t j = i + 1; j < classes(); ++j) visit(pair++, i, j);
    }
  }

  const Lowering& n_;
  Ints starts_{0};  // Of each class's support vectors, and their end.
};

void svm_classifier(Lowering& n) {
  const Tensor labels = class_labels(n, "classlabels_ints");
  const PostTransform transform = post_transform_of(n);
  if (n.get_ints("vectors_per_class", Ints{}).empty()) {
    const Expr scores =
        plus_offsets(n, dot_products(feature_rows(n), matrix_in(n, "coefficients", labels.size())), "rho");
    return n.set_outputs({best_label(scores, labels), transformed(scores, transform)});
  }
  const OneAgainstOne machine(n);
  const Expr decisions = machine.decisions();
  const Expr scores = !n.get_floats("prob_a", Floats{}).empty() ? machine.probabilities(decisions)
                      : machine.classes() == 2 ? both_classes(decisions, /*is_probability=*/false)
                                               : decisions;
  n.set_outputs({best_label(machine.votes(decisions), labels), transformed(scores, transform)});
}

}  // namespace

void register_linear_models(LoweringTable& table) {
  table.add("ai.onnx.ml.LinearRegressor", linear_regressor);
  table.add("ai.onnx.ml.LinearClassifier", linear_classifier);
  table.add("ai.onnx.ml.SVMRegressor", svm_regressor);
  table.add("ai.onnx.ml.SVMClassifier", svm_classifier);
}

}  // namespace weft::onnx
