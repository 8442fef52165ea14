#include "ops/elementwise/declare.h"
#include "ops/elementwise/functors.h"

namespace weft {
namespace {

using simd::Binary;
using simd::Comparison;

// Each overload runs a functor's vector twin on float32, and returns whether there is one.
template <class Functor>
bool run_vectorised(KernelContext& /*c*/, const Functor& /*f*/) {
  return false;
}

#define WEFT_VECTORISED(Functor, ...)                                                 \
  bool run_vectorised(KernelContext& c, [[maybe_unused]] const functor::Functor& f) { \
    run_vectors(c, __VA_ARGS__);                                                      \
    return true;                                                                      \
  }
WEFT_VECTORISED(Add, Binary::kAdd)
WEFT_VECTORISED(Sub, Binary::kSub)
WEFT_VECTORISED(Mul, Binary::kMul)
WEFT_VECTORISED(Div, Binary::kDiv)
WEFT_VECTORISED(Min, Binary::kMin)
WEFT_VECTORISED(Max, Binary::kMax)
WEFT_VECTORISED(Prelu, Binary::kPrelu)
WEFT_VECTORISED(Axpy, Binary::kAxpy, f.alpha.as<float>())
WEFT_VECTORISED(Equal, Comparison::kEqual)
WEFT_VECTORISED(NotEqual, Comparison::kNotEqual)
WEFT_VECTORISED(Less, Comparison::kLess)
WEFT_VECTORISED(LessEqual, Comparison::kLessEqual)
WEFT_VECTORISED(Greater, Comparison::kGreater)
WEFT_VECTORISED(GreaterEqual, Comparison::kGreaterEqual)
#undef WEFT_VECTORISED

bool run_vectorised(KernelContext& c, const functor::Pow& /*f*/) {
  return c.input(1).size() == 1 && run_simple_power(c, *c.input(1).data<float>());
}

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

  static void run(KernelContext& c, Loop plain_loop) {
    const auto f = functor::make<Functor>(c.attrs());
    if (c.dtype() != DType::kFloat32 || !run_vectorised(c, f)) run_loop(c, plain_loop, &f);
  }
};

}  // namespace

#define WEFT_BINARY_OP(name, Functor, TYPES, ...)                                                \
  void declare_op_##name(OpBuilder& op) {                                                        \
    using Op = BinaryOp<functor::Functor>;                                                       \
    using T = WEFT_PROBE(TYPES);                                                                 \
    constexpr TypeRule kResult = result_rule<T, std::invoke_result_t<functor::Functor, T, T>>(); \
    declare_elementwise(op, 2, WEFT_TYPE_SET(TYPES), kResult, [](KernelContext& c) {             \
      Loop loop = nullptr;                                                                       \
      BUILD_SINGLE_SELECTOR(c.dtype(), loop = Op::loop, , TYPES);                                \
      Op::run(c, loop);                                                                          \
    }).__VA_ARGS__;                                                                              \
  }
#include "ops/elementwise/binary_ops.def"

}  // namespace weft
