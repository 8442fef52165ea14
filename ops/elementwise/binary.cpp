#include "ops/elementwise/declare.h"
#include "ops/elementwise/functors.h"

namespace weft {
namespace {

[[noreturn]] void fail_for_zero_divisor(bool power) {
  fail("integer division by zero: ",
       power ? "input 'a' holds a 0 and 'b' raises it to a negative power" : "input 'b' holds a 0");
}

template <class Functor>
struct BinaryOp {
  template <class T>
  static void loop(const Run& run, const void* functor) {
    const Functor f = *static_cast<const Functor*>(functor);
    const RunInput<T> a = run.input<T>(0);
    const RunInput<T> b = run.input<T>(1);
    auto* y = run.output<decltype(f(a[0], b[0]))>();
    for (int64_t i = 0, count = run.count; i < count; ++i) {
      if constexpr (requires { Functor::divides_by_zero(a[i], b[i]); }) {
        if (Functor::divides_by_zero(a[i], b[i]))
          fail_for_zero_divisor(std::is_same_v<Functor, functor::Pow>);
      }
      y[i] = f(a[i], b[i]);
    }
  }
};

}  // namespace

#define WEFT_BINARY_OP(name, Functor, TYPES, ...)                                                \
  void declare_op_##name(OpBuilder& op) {                                                        \
    using Op = BinaryOp<functor::Functor>;                                                       \
    using T = WEFT_PROBE(TYPES);                                                                 \
    constexpr TypeRule kResult = result_rule<T, std::invoke_result_t<functor::Functor, T, T>>(); \
    declare_elementwise(op, 2, WEFT_TYPE_SET(TYPES), kResult, [](const LoopRequest& request) {   \
      ElementLoop::Function loop = nullptr;                                                      \
      BUILD_SINGLE_SELECTOR(request.dtype(), loop = Op::loop, , TYPES);                          \
      return loop_for<functor::Functor>(#name, request, loop);                                   \
    }).__VA_ARGS__;                                                                              \
  }
#include "ops/elementwise/binary_ops.def"

}  // namespace weft
