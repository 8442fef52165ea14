#include "ops/elementwise/declare.h"
#include "ops/elementwise/functors.h"

namespace weft {
namespace {

template <class Functor>
struct UnaryOp {
  template <class T>
  static void loop(const Run& run, const void* functor) {
    const Functor f = *static_cast<const Functor*>(functor);
    const RunInput<T> x = run.input<T>();
    auto* y = run.output<decltype(f(x[0]))>();
    for (int64_t i = 0, count = run.count; i < count; ++i) y[i] = f(x[i]);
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
