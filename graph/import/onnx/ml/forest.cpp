// treeEnsemble asks only whether x <= threshold, which a NaN never is. The other orderings follow by moving
// the threshold to its neighbour, or by negating x. Where NaNs are to pass a test, its opposite is asked. A
// set becomes a binary search.
#include "graph/import/onnx/ml/forest.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "graph/import/onnx/ml/classical.h"
#include "ops/core/copy.h"

namespace weft::onnx {
namespace {

constexpr int64_t kMostTreeIndices = INT32_MAX / 2;

/// NaN, which nothing is at most, if there is no such number.
double just_below(double x) { return x == -HUGE_VAL ? NAN : std::nextafter(x, -HUGE_VAL); }

class ForestCompiler {
 public:
  ForestCompiler(const Lowering& n, const Forest& forest, DType dtype)
      : n_(n),
        forest_(forest),
        dtype_(dtype),
        compiled_(forest.branches.size()),
        leaf_columns_(forest.leaf_count) {
    require(forest.columns > 0 && forest.columns <= kMostTreeIndices, "it has ", forest.columns, " targets");
    for (const Forest::Weight& weight : forest.weights) {
      require(weight.column >= 0 && weight.column < forest.columns, "a leaf has the target ", weight.column,
              "; expected one below ", forest.columns);
      leaf_columns_[weight.leaf].include({weight.column, weight.column});
    }
    for (const Forest::Place root : forest.roots) {
      const Split tree = compile(root);
      one_column_each_ = one_column_each_ && tree.columns.first >= tree.columns.last;
      trees_.push_back(place(tree));
      trees_.push_back(static_cast<int32_t>(std::min(tree.columns.first, forest.columns - 1)));
    }
    for (size_t i = 1; !one_column_each_ && i < trees_.size(); i += 2) trees_[i] = 0;
  }

  Expr scores(Expr x) {
    const Dim features = x.shape()[1];
    require(!features.known() || last_feature_ < features.value(), "a tree reads feature ", last_feature_,
            ", but the input has ", features);
    if (negates_) {
      // Feature 2i is x[i], and the next its negation.
      const Expr column = x.unsqueeze(Ints{2});
      x = concat({column, -column}, 2).apply("collapse", {{"axis", 1}});
    }
    for (size_t i = 0; !negates_ && i < splits_.size(); i += 2) splits_[i] /= 2;
    const auto pairs = [&](const std::vector<int32_t>& all) {
      return n_.constant(Tensor::vector(all).reshaped({std::ssize(all) / 2, 2}));
    };
    constexpr std::array kAggregates{"sum", "sum", "min", "max"};
    return n_.add(
        "treeEnsemble",
        {x, pairs(splits_), float_constant(n_, thresholds_, {std::ssize(thresholds_)}, dtype_),
         n_.constant(Tensor::vector(leaves_)), leaf_values(), pairs(trees_)},
        {{"columns", forest_.columns}, {"aggregate", kAggregates[static_cast<int>(forest_.aggregate)]}});
  }

 private:
  struct Columns {
    void include(Columns other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }

    int64_t first = INT64_MAX;
    int64_t last = -1;
  };

  /// A node whose children have their places. It may be given any number of its own.
  struct Split {
    int32_t feature = 0;
    int32_t child = -1;  // None, for a leaf.
    double threshold = NAN;
    int32_t leaf = 0;
    Columns columns;  // Of the leaves below it.
  };

  struct Compiled {
    bool open = false;
    std::optional<Split> split;
  };

  int32_t place(const Split& split) {
    require(std::ssize(leaves_) < kMostTreeIndices, ErrorCode::kLimit, "the trees have too many nodes");
    const auto position = static_cast<int32_t>(leaves_.size());
    splits_.insert(splits_.end(), {split.feature, split.child >= 0 ? split.child : position});
    thresholds_.push_back(split.threshold);
    leaves_.push_back(split.leaf);
    return position;
  }

  Split at_most(int64_t feature, bool negated, double threshold, const Split& yes, const Split& no) {
    negates_ = negates_ || negated;
    if (const auto narrow = static_cast<float>(threshold); dtype_ == DType::kFloat32)
      threshold = narrow > threshold ? std::nextafter(narrow, -HUGE_VALF) : narrow;
    Split split{static_cast<int32_t>(2 * feature + (negated ? 1 : 0)), place(no), threshold, 0, no.columns};
    place(yes);
    split.columns.include(yes.columns);
    return split;
  }

  // NOLINTNEXTLINE(misc-no-recursion): it halves the members
  Split among(int64_t feature, std::span<const double> members, const Split& yes, const Split& no) {
    if (members.empty()) return no;
    const size_t half = members.size() / 2;
    const Split lower = among(feature, members.first(half), yes, no);
    const Split upper = among(feature, members.subspan(half + 1), yes, no);
    return at_most(feature, false, members[half],
                   at_most(feature, false, just_below(members[half]), lower, yes), upper);
  }

  Split translate(const Forest::Branch& branch, const Split& yes, const Split& no) {
    using enum Forest::Test;
    const int64_t feature = branch.feature;
    require(feature >= 0 && feature < kMostTreeIndices, "a tree reads feature ", feature);
    last_feature_ = std::max(last_feature_, feature);
    if (branch.test <= kAbove && !std::isnan(branch.threshold)) {
      const bool opposite = branch.missing_is_true;
      const bool negated = (branch.test == kAtLeast || branch.test == kAbove) != opposite;
      const bool strict = (branch.test == kBelow || branch.test == kAbove) != opposite;
      const double bound = negated ? -branch.threshold : branch.threshold;
      return at_most(feature, negated, strict ? just_below(bound) : bound, opposite ? no : yes,
                     opposite ? yes : no);
    }
    Floats members = branch.test == kMember ? branch.members : Floats{branch.threshold};
    std::erase_if(members, [](double member) { return std::isnan(member); });
    std::ranges::sort(members);
    if (branch.test == kUnequal) return among(feature, members, no, yes);
    const Split present = among(feature, members, yes, no);
    return branch.missing_is_true ? at_most(feature, false, HUGE_VAL, present, yes) : present;
  }

  std::optional<Split> finished(Forest::Place place) const {
    const int64_t count = place.is_leaf ? forest_.leaf_count : std::ssize(compiled_);
    require(place.index >= 0 && place.index < count, "a tree leads to ", place.is_leaf ? "leaf " : "node ",
            place.index, "; expected an index below ", count);
    if (!place.is_leaf) return compiled_[place.index].split;
    return Split{.leaf = static_cast<int32_t>(place.index), .columns = leaf_columns_[place.index]};
  }

  // Children first, on a stack of its own.
  Split compile(Forest::Place root) {
    std::vector<int64_t> path;
    const auto result_of = [&](Forest::Place place) {
      const std::optional<Split> split = finished(place);
      if (split) return split;
      require(!std::exchange(compiled_[place.index].open, true), "a tree has a cycle");
      path.push_back(place.index);
      return split;
    };
    std::optional<Split> last = result_of(root);
    while (!path.empty()) {
      const Forest::Branch& branch = forest_.branches[path.back()];
      const std::optional<Split> yes = result_of(branch.if_true);
      const std::optional<Split> no = yes ? result_of(branch.if_false) : std::nullopt;
      if (!yes || !no) continue;
      last = compiled_[path.back()].split = translate(branch, *yes, *no);
      path.pop_back();
    }
    return last.value_or(Split());
  }

  Expr leaf_values() const {
    using enum Forest::Aggregate;
    const Forest::Aggregate aggregate = forest_.aggregate;
    const int64_t width = one_column_each_ ? 1 : forest_.columns;
    const Tensor values = Tensor::allocate(DType::kFloat64, {forest_.leaf_count, width});
    std::fill_n(values.data<double>(), values.size(),
                aggregate == kMin   ? HUGE_VAL
                : aggregate == kMax ? -HUGE_VAL
                                    : 0);
    for (const auto& [leaf, column, weight] : forest_.weights) {
      double& value = values.data<double>()[leaf * width + (one_column_each_ ? 0 : column)];
      value = aggregate == kMin   ? std::min(value, weight)
              : aggregate == kMax ? std::max(value, weight)
                                  : value + weight;
    }
    return float_constant(n_, to_floats(values), values.shape(), dtype_);
  }

  const Lowering& n_;
  const Forest& forest_;
  DType dtype_;
  std::vector<Compiled> compiled_;  // By branch.
  std::vector<Columns> leaf_columns_;
  // The op's inputs.
  std::vector<int32_t> splits_;
  Floats thresholds_;
  std::vector<int32_t> leaves_;
  std::vector<int32_t> trees_;
  bool one_column_each_ = true;  // As boosted trees have.
  bool negates_ = false;
  int64_t last_feature_ = -1;
};

}  // namespace

Expr forest_scores(const Lowering& n, const Forest& forest) {
  const DType dtype = n.input().dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const Expr scores = ForestCompiler(n, forest, dtype).scores(as_rows(n.input().cast(dtype)));
  if (forest.aggregate == Forest::Aggregate::kSum) return scores;
  if (forest.aggregate == Forest::Aggregate::kAverage)
    return scores / static_cast<double>(forest.roots.size());
  // A target that no leaf names scores 0.
  return where(scores.apply("isInf"), scores.scalar(0), scores);
}

}  // namespace weft::onnx
