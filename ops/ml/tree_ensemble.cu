#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/ml/tree_ensemble.h"

namespace weft::cuda {
namespace {

std::string explain_tree_fault(const Fault& fault) {
  return describe_tree_fault(static_cast<TreeFault>(fault.entry), fault.value, fault.size);
}

// A thread takes one row through all the trees, in the CPU's order.
template <class T>
void score_rows(KernelContext& c) {
  const Forest<T> f(c);
  const Aggregate aggregate = aggregate_of(c.attrs());
  const Faults faults(c, explain_tree_fault);
  launch(queue_of(c), c.output().dim(0), [=] WEFT_DEVICE(int64_t row) {
    const auto outside = [&](TreeFault fault, int64_t index, int64_t count) {
      if (index >= count) faults.report(static_cast<int64_t>(fault), index, 0, count);
      return index >= count;
    };
    const T* x = f.x + row * f.features;
    T* y = f.y + row * f.columns;
    for (int64_t i = 0; i < f.columns; ++i) y[i] = first_score<T>(aggregate);
    for (int64_t tree = 0; tree < f.tree_count; ++tree) {
      uint32_t node = f.trees[tree].node;
      for (int64_t steps = 0;; ++steps) {
        if (outside(TreeFault::kNode, node, f.node_count) || outside(TreeFault::kCycle, steps, f.node_count))
          return;
        const TreeSplit split = f.splits[node];
        if (outside(TreeFault::kFeature, split.feature, f.features)) return;
        const uint32_t child = split.child + (x[split.feature] <= f.thresholds[node] ? 1 : 0);
        if (child == node) break;
        node = child;
      }
      const int64_t first = f.trees[tree].first_column;
      if (outside(TreeFault::kLeaf, f.leaves[node], f.leaf_count) ||
          outside(TreeFault::kColumn, first + f.width - 1, f.columns))
        return;
      const T* leaf = f.values + f.leaves[node] * f.width;
      for (int64_t i = 0; i < f.width; ++i) y[first + i] = next_score(aggregate, y[first + i], leaf[i]);
    }
  });
}

}  // namespace

WEFT_CUDA_KERNELS(tree_ensemble) { table.add("treeEnsemble", WEFT_CUDA_REAL(score_rows)); }

}  // namespace weft::cuda
