#include "ops/sparse/coo_sort.h"
#include "ops/sparse/entries.h"

namespace weft {

WEFT_DECLARE_OP(sortCooIndices) {
  with_coo_inputs(op, kMovableTypes)
      .doc(
          "Sorts the entries of a sparse tensor by their indices, lexicographically. "
          "Duplicates keep their order.")
      .output("sortedIndices", kU)
      .output("sortedValues", kT)
      .shape([](ShapeContext& c) {
        const Dims dims = coo_shape(c);
        c.set_shape(0, dims);
        c.set_shape(1, {dims[0]});
      })
      .cpu([](KernelContext& c) { sort_coo(c, c.input(0), c.input(1), c.output(0), c.output(1)); });
}

}  // namespace weft
