// The tree ensembles of the ai.onnx.ml domain.
#include <algorithm>
#include <cmath>
#include <set>

#include "graph/import/onnx/ml/classical.h"
#include "graph/import/onnx/ml/forest.h"
#include "ops/core/copy.h"

namespace weft::onnx {
namespace {

template <class List>
List of_length(size_t length, std::string_view name, List list) {
  require(list.size() == length, name, " has ", list.size(), " entries; expected ", length);
  return list;
}

Ints int_column(const Lowering& n, std::string_view name, size_t length) {
  return of_length(length, name, n.get_ints(name));
}

Ints missing_flags(const Lowering& n, size_t length) {
  constexpr std::string_view kName = "nodes_missing_value_tracks_true";
  return n.get_ints(kName, Ints{}).empty() ? Ints(length) : int_column(n, kName, length);
}

template <class Enum>
Enum numbered(std::string_view attribute, int64_t number, Enum last) {
  require(number >= 0 && number <= static_cast<int>(last), attribute, " is ", number, "; expected 0 to ",
          static_cast<int>(last));
  return static_cast<Enum>(number);
}

/// Before version 5, a node is named by a number within its tree.
class NodeNames {
 public:
  void add(int64_t tree, int64_t node, Forest::Place place) { entries_.push_back({{tree, node}, place}); }
  void finish() {
    std::ranges::sort(entries_, {}, &Entry::name);
    const auto twin = std::ranges::adjacent_find(entries_, {}, &Entry::name);
    if (twin != entries_.end())
      fail("tree ", twin->name.first, " has two nodes numbered ", twin->name.second);
  }
  Forest::Place find(int64_t tree, int64_t node) const {
    const Name name{tree, node};
    const auto found = std::ranges::lower_bound(entries_, name, {}, &Entry::name);
    require(found != entries_.end() && found->name == name, "tree ", tree, " has no node ", node);
    return found->place;
  }

 private:
  using Name = std::pair<int64_t, int64_t>;
  struct Entry {
    Name name;
    Forest::Place place;
  };

  std::vector<Entry> entries_;
};

/// The attributes of the leaves' weights start with `prefix`.
Forest old_forest(const Lowering& n, std::string_view prefix) {
  constexpr std::array<std::string_view, 7> kModes{"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                                   "BRANCH_EQ",  "BRANCH_NEQ", "LEAF"};
  const Ints trees = n.get_ints("nodes_treeids");
  const size_t count = trees.size();
  const Ints nodes = int_column(n, "nodes_nodeids", count);
  const Ints features = int_column(n, "nodes_featureids", count);
  const Ints if_true = int_column(n, "nodes_truenodeids", count);
  const Ints if_false = int_column(n, "nodes_falsenodeids", count);
  const Ints missing = missing_flags(n, count);
  const Floats thresholds = of_length(count, "nodes_values", floats_or_tensor(n, "nodes_values"));
  const auto modes = of_length(count, "nodes_modes", n.get_strings("nodes_modes"));

  Forest forest;
  NodeNames names;
  std::set<int64_t> rooted;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    const bool is_leaf = modes[i] == kModes.back();
    const Forest::Place place{is_leaf, is_leaf ? forest.leaf_count++ : i - forest.leaf_count};
    names.add(trees[i], nodes[i], place);
    if (rooted.insert(trees[i]).second) forest.roots.push_back(place);
  }
  names.finish();
  for (size_t i = 0; i < count; ++i) {
    if (modes[i] == kModes.back()) continue;
    forest.branches.push_back(
        {features[i], static_cast<Forest::Test>(choice_of("a node's mode", modes[i], kModes)), thresholds[i],
         missing[i] != 0, names.find(trees[i], if_true[i]), names.find(trees[i], if_false[i])});
  }

  const Ints columns = n.get_ints(str(prefix, "_ids"));
  const Ints leaf_trees = int_column(n, str(prefix, "_treeids"), columns.size());
  const Ints leaf_nodes = int_column(n, str(prefix, "_nodeids"), columns.size());
  const Floats weights =
      of_length(columns.size(), "the list of weights", floats_or_tensor(n, str(prefix, "_weights")));
  for (size_t i = 0; i < columns.size(); ++i) {
    const Forest::Place place = names.find(leaf_trees[i], leaf_nodes[i]);
    if (place.is_leaf) forest.weights.push_back({place.index, columns[i], weights[i]});
  }
  return forest;
}

Expr with_base_values(const Lowering& n, const Forest& forest, const Floats& base) {
  const Expr scores = forest_scores(n, forest);
  const bool adds = std::ranges::any_of(base, [](double value) { return value != 0; });
  return adds ? scores + float_constant(n, base, {std::ssize(base)}, scores.dtype()) : scores;
}

Expr tree_regressor(Lowering& n) {
  constexpr std::array<std::string_view, 4> kAggregates{"AVERAGE", "SUM", "MIN", "MAX"};
  Forest forest = old_forest(n, "target");
  forest.columns = n.get_int("n_targets");
  forest.aggregate = static_cast<Forest::Aggregate>(
      choice_of("aggregate_function", n.get_string("aggregate_function", "SUM"), kAggregates));
  const Expr scores = with_base_values(n, forest, floats_or_tensor(n, "base_values"));
  return transformed(scores, post_transform_of(n)).cast(DType::kFloat32);
}

void tree_classifier(Lowering& n) {
  const Tensor labels = class_labels(n, "classlabels_int64s");
  const PostTransform transform = post_transform_of(n);
  Forest forest = old_forest(n, "class");
  Floats base = floats_or_tensor(n, "base_values");
  // Exporters give two classes one score, which is the second's whichever they name.
  const bool one_score =
      labels.size() == 2 && std::ranges::adjacent_find(forest.weights, std::not_equal_to(),
                                                       &Forest::Weight::column) == forest.weights.end();
  forest.columns = one_score ? 1 : labels.size();
  if (one_score) {
    for (Forest::Weight& weight : forest.weights) weight.column = 0;
    base.resize(std::min<size_t>(base.size(), 1));
  }
  Expr scores = with_base_values(n, forest, base);
  if (one_score) {
    const bool stays = transform == PostTransform::kNone || transform == PostTransform::kProbit;
    scores = both_classes(
        scores, stays && std::ranges::all_of(forest.weights, [](auto& weight) { return weight.value >= 0; }));
  }
  n.set_outputs({best_label(scores, labels), transformed(scores, transform).cast(DType::kFloat32)});
}

Expr tree_ensemble(Lowering& n) {
  const Ints features = n.get_ints("nodes_featureids");
  const size_t count = features.size();
  const Ints modes = of_length(count, "nodes_modes", to_ints(n.get_tensor("nodes_modes")));
  const Floats thresholds = of_length(count, "nodes_splits", to_floats(n.get_tensor("nodes_splits")));
  const Ints if_true = int_column(n, "nodes_truenodeids", count);
  const Ints true_is_leaf = int_column(n, "nodes_trueleafs", count);
  const Ints if_false = int_column(n, "nodes_falsenodeids", count);
  const Ints false_is_leaf = int_column(n, "nodes_falseleafs", count);
  const Ints missing = missing_flags(n, count);
  // Each set ends in a NaN.
  const Floats members = n.has("membership_values") ? to_floats(n.get_tensor("membership_values")) : Floats();
  auto next_member = members.begin();

  Forest forest;
  for (size_t i = 0; i < count; ++i) {
    Forest::Branch branch{features[i],
                          numbered("a node's mode", modes[i], Forest::Test::kMember),
                          thresholds[i],
                          missing[i] != 0,
                          {true_is_leaf[i] != 0, if_true[i]},
                          {false_is_leaf[i] != 0, if_false[i]}};
    if (branch.test == Forest::Test::kMember) {
      const auto end =
          std::find_if(next_member, members.end(), [](double member) { return std::isnan(member); });
      require(end != members.end(), "membership_values has no set for node ", i);
      branch.members.assign(next_member, end);
      next_member = end + 1;
    }
    forest.branches.push_back(std::move(branch));
  }
  for (const int64_t root : n.get_ints("tree_roots")) forest.roots.push_back({false, root});
  const Ints columns = n.get_ints("leaf_targetids");
  const Floats weights = of_length(columns.size(), "leaf_weights", to_floats(n.get_tensor("leaf_weights")));
  for (; forest.leaf_count < std::ssize(columns); ++forest.leaf_count)
    forest.weights.push_back({forest.leaf_count, columns[forest.leaf_count], weights[forest.leaf_count]});
  forest.columns = n.get_int("n_targets");
  forest.aggregate =
      numbered("aggregate_function", n.get_int("aggregate_function", 1), Forest::Aggregate::kMax);
  const PostTransform transform =
      numbered("post_transform", n.get_int("post_transform", 0), PostTransform::kProbit);
  return transformed(forest_scores(n, forest), transform).cast(n.input().dtype());
}

}  // namespace

void register_trees(LoweringTable& table) {
  table.add("ai.onnx.ml.TreeEnsembleRegressor", tree_regressor);
  table.add("ai.onnx.ml.TreeEnsembleClassifier", tree_classifier);
  table.add("ai.onnx.ml.TreeEnsemble", tree_ensemble);
}

}  // namespace weft::onnx
