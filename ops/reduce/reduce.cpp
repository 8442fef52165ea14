#include <algorithm>

#include "ops/core/op.h"
#include "ops/elementwise/type_lists.h"
#include "ops/reduce/folding.h"
#include "ops/reduce/reducers.h"
#include "ops/reduce/reduction_layout.h"
#include "ops/simd/reduce.h"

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

// Each overload folds with vectors, and returns whether it could.
bool fold_vectors(const void* /*reducer*/, void* /*states*/, const simd::Columns& /*x*/) { return false; }

bool fold_vectors(const reducer::Sum<float>* /*reducer*/, double* states, const simd::Columns& x) {
  return simd::add_columns(x, states);
}

template <bool kLargest>
bool fold_vectors(const reducer::Extremum<float, kLargest>* /*reducer*/, float* states,
                  const simd::Columns& x) {
  return kLargest ? simd::raise_to_columns(x, states) : simd::lower_to_columns(x, states);
}

template <class Reducer, class T>
void fold(void* erased, const Block& block, int64_t rows, int64_t columns) {
  auto* states = static_cast<typename Reducer::State*>(erased);
  const auto* x = reinterpret_cast<const T*>(block.data);
  const int64_t row_stride = block.row_stride;
  const int64_t column_stride = block.column_stride;
  if constexpr (std::is_same_v<T, float>) {
    if (fold_vectors(static_cast<const Reducer*>(nullptr), states,
                     {x, rows, columns, row_stride, column_stride}))
      return;
  }
  // Across the memory order, a few rows at a time keep their cache lines until the next column needs them.
  const int64_t band = row_stride < column_stride ? rows : 8;
  for (int64_t first = 0; first < rows; first += band) {
    for (int64_t column = 0; column < columns; ++column) {
      auto state = states[column];
      for (int64_t row = first; row < std::min(first + band, rows); ++row) {
        state = Reducer::combine(state, Reducer::lift(x[row * row_stride + column * column_stride]));
      }
      states[column] = state;
    }
  }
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
