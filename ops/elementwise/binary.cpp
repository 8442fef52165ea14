#include "ops/core/loops/vectorized.h"
#include "ops/elementwise/declare.h"
#include "ops/elementwise/dense_runs.h"
#include "ops/elementwise/functors.h"

namespace weft {
namespace {

[[noreturn]] void fail_for_zero_divisor(bool power) {
  fail("integer division by zero: ",
       power ? "input 'a' holds a 0 and 'b' raises it to a negative power" : "input 'b' holds a 0");
}

/// Vectors have no integer division, but a double holds these quotients well enough to truncate.
template <class Functor, class T>
auto apply_binary(const Functor& f, T a, T b) {
  if constexpr (std::is_same_v<Functor, functor::Div> && std::is_same_v<T, int32_t>) {
    const auto quotient = static_cast<T>(static_cast<double>(a) / (b == -1 ? 1.0 : b));
    return b == -1 ? wrapping_neg(a) : quotient;
  } else {
    return f(a, b);
  }
}

template <class Functor>
struct BinaryOp {
  template <class T>
  using Result = Stored<std::invoke_result_t<Functor, T, T>>;

  template <class T>
  static void dense_loop(const Run& run, const void* functor) {
    const auto loop = [f = *static_cast<const Functor*>(functor), a = run.input<T>(0).data,
                       b = run.input<T>(1).data, y = run.output<Result<T>>(), count = run.count] {
      if constexpr (kIsInteger<T> && requires { Functor::divides_by_zero(*a, *b); }) {
        T undefined = 0;
        WEFT_LANES_GATHERING(| : undefined)
        for (int64_t i = 0; i < count; ++i) undefined |= static_cast<T>(Functor::divides_by_zero(a[i], b[i]));
        if (undefined != 0) return false;
      }
      WEFT_LANES for (int64_t i = 0; i < count; ++i) y[i] = apply_binary(f, a[i], b[i]);
      return true;
    };
    if constexpr (kIsComplex<T>) {
      loop();
    } else if (!vectorized(loop)) {
      fail_for_zero_divisor(std::is_same_v<Functor, functor::Pow>);
    }
  }

  template <class T>
  static void loop(const Run& run, const void* functor) {
    if constexpr (std::is_same_v<Functor, functor::Pow> && kIsInteger<T>) {
      if (run.steps[2] == 0 && run.input<T>(1)[0] == 2) {
        const functor::Mul multiply;
        const Run square{run.count, {run.data[0], run.data[1], run.data[1]}, {1, run.steps[1], run.steps[1]}};
        return BinaryOp<functor::Mul>::loop<T>(square, &multiply);
      }
    }
    in_dense_runs(run, {sizeof(Result<T>), sizeof(T), sizeof(T)}, dense_loop<Stored<T>>, functor);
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
