// Decision trees as ONNX describes them, and their translation into the one test of the op treeEnsemble.
#pragma once

#include <vector>

#include "graph/import/onnx/lowering.h"

namespace weft::onnx {

struct Forest {
  /// In the order of TreeEnsemble's nodes_modes.
  enum class Test : uint8_t { kAtMost, kBelow, kAtLeast, kAbove, kEqual, kUnequal, kMember };
  /// In the order of its aggregate_function.
  enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

  struct Place {
    bool is_leaf;
    int64_t index;  ///< Among the leaves, or among the branches.
  };
  struct Branch {
    int64_t feature;
    Test test;
    double threshold;
    bool missing_is_true;
    Place if_true;
    Place if_false;
    Floats members;
  };
  struct Weight {
    int64_t leaf;
    int64_t column;
    double value;
  };

  std::vector<Place> roots;
  std::vector<Branch> branches;
  int64_t leaf_count = 0;
  std::vector<Weight> weights;
  int64_t columns = 0;
  Aggregate aggregate = Aggregate::kSum;
};

/// The scores of the node's input, as [rows, columns], in float64 if it is and else in float32.
Expr forest_scores(const Lowering& n, const Forest& forest);

}  // namespace weft::onnx
