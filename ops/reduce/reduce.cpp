#include <algorithm>

#include "ops/core/op.h"
#include "ops/elementwise/type_lists.h"
#include "ops/reduce/fold_loops.h"
#include "ops/reduce/folding.h"
#include "ops/reduce/reducers.h"
#include "ops/reduce/reduction_layout.h"

namespace weft {
namespace {

Dims reduced_shape(ShapeContext& c) {
  const bool keep = c.attrs().get_bool("keepDims");
  if (!c.attrs().has("axes") && !keep) return {};
  if (c.attrs().has("axes") && c.attrs().at("axes").fed()) {
    const int64_t dropped = keep ? 0 : std::ssize(c.symbolic_ints("axes"));
    return Dims::filled(c.rank() - dropped, Dim::unknown());
  }
  const PerAxis<bool> reduced = reduced_axes(c.attrs(), c.rank());
  Dims dims;
  for (int axis = 0; axis < c.rank(); ++axis) {
    if (keep || !reduced[axis]) dims.push_back(reduced[axis] ? 1 : c.shape()[axis]);
  }
  return dims;
}

template <class Reducer, class T>
void fold(void* erased, const Block& block, int64_t rows, int64_t columns) {
  vectorized([=, states = static_cast<typename Reducer::State*>(erased),
              x = reinterpret_cast<const T*>(block.data)] {
    if (block.column_stride == 1) {
      return fold_rows<Reducer>(states, x, block.row_stride, rows, columns);
    }
    for (int64_t column = 0; column < columns; ++column)
      states[column] =
          Reducer::combine(states[column], fold_line<Reducer>(x + column * block.column_stride, rows));
  });
}

template <template <class> class ReducerOf>
struct Reduction {
  template <class T>
  static void run(KernelContext& c, const ReductionSettings& settings) {
    using Reducer = ReducerOf<T>;
    using State = typename Reducer::State;
    static_assert(sizeof(State) <= Folding::kLargestState);
    static constexpr Folding kFolding{
        .state_bytes = sizeof(State),
        .start =
            [](void* states, int64_t columns) {
              std::fill_n(static_cast<State*>(states), columns, Reducer::identity());
            },
        .fold = fold<Reducer, T>,
        .merge =
            [](void* erased, const void* others, int64_t columns) {
              auto* states = static_cast<State*>(erased);
              for (int64_t i = 0; i < columns; ++i)
                states[i] = Reducer::combine(states[i], static_cast<const State*>(others)[i]);
            },
        .finish =
            [](const void* states, void* y, int64_t stride, int64_t columns, int64_t count) {
              for (int64_t i = 0; i < columns; ++i) {
                static_cast<T*>(y)[i * stride] = Reducer::finish(static_cast<const State*>(states)[i], count);
              }
            }};
    fold_axes(c, settings, kFolding);
  }
};

OpBuilder& declare_reduction(OpBuilder& op, std::string_view result, TypeSet types) {
  return op.doc(str(result, " over `axes`, by default all of them. With `keepDims` they stay, at size 1."))
      .types(kT, with_halves(types))
      .input("x", kT)
      .output("y", kT)
      .optional_attr("axes", AttrType::kInts)
      .attr("keepDims", false)
      .shape(reduced_shape)
      .flops([](const ShapeContext& c) { return static_cast<double>(product(c.shape()).value()); })
      .along({.attribute = "axes", .kept_by = "keepDims"})
      .prologue()
      .strided()
      .widens_halves();
}

}  // namespace

#define WEFT_REDUCE_OP(name, Reducer, TYPES, result)                                                   \
  static void run_##name(KernelContext& c, const ReductionSettings& settings) {                        \
    BUILD_SINGLE_SELECTOR(c.output().dtype(), Reduction<reducer::Reducer>::run, (c, settings), TYPES); \
  }                                                                                                    \
  void declare_op_##name(OpBuilder& op) {                                                              \
    declare_reduction(op, result, WEFT_TYPE_SET(TYPES)).cpu<ReductionSettings, run_##name>();          \
  }
#include "ops/reduce/reduce_ops.def"

}  // namespace weft
