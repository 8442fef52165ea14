#include "ops/core/loops/vectorized.h"
#include "ops/elementwise/declare.h"
#include "ops/elementwise/dense_runs.h"
#include "ops/elementwise/functors.h"

namespace weft {
namespace {

template <class Functor>
struct UnaryOp {
  template <class T>
  using Result = Stored<std::invoke_result_t<Functor, T>>;

  template <class T>
  static void dense_loop(const Run& run, const void* functor) {
    const auto loop = [f = *static_cast<const Functor*>(functor), x = run.input<T>().data,
                       y = run.output<Result<T>>(),
                       count = run.count] { WEFT_LANES for (int64_t i = 0; i < count; ++i) y[i] = f(x[i]); };
    if constexpr (kIsComplex<T>) {
      loop();
    } else {
      vectorized(loop);
    }
  }

  template <class T>
  static void loop(const Run& run, const void* functor) {
    in_dense_runs(run, {sizeof(Result<T>), sizeof(T)}, dense_loop<Stored<T>>, functor);
  }
};

}  // namespace

#define WEFT_UNARY_OP(name, Functor, TYPES, ...)                                               \
  void declare_op_##name(OpBuilder& op) {                                                      \
    using Op = UnaryOp<functor::Functor>;                                                      \
    using T = WEFT_PROBE(TYPES);                                                               \
    constexpr TypeRule kResult = result_rule<T, std::invoke_result_t<functor::Functor, T>>();  \
    declare_elementwise(op, 1, WEFT_TYPE_SET(TYPES), kResult, [](const LoopRequest& request) { \
      ElementLoop::Function loop = nullptr;                                                    \
      BUILD_SINGLE_SELECTOR(request.dtype(), loop = Op::loop, , TYPES);                        \
      return loop_for<functor::Functor>(#name, request, loop);                                 \
    }).__VA_ARGS__;                                                                            \
  }
#include "ops/elementwise/unary_ops.def"

}  // namespace weft
