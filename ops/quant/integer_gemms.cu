#include "ops/blas/gemm_arguments.h"
#include "ops/conv/direct.cuh"
#include "ops/conv/layout.h"
#include "ops/cuda/copy.h"
#include "ops/cuda/gemm.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/cuda/map.cuh"

namespace weft::cuda {
namespace {

struct Difference {
  WEFT_HOST_DEVICE int16_t operator()(int16_t a, int16_t b) const { return static_cast<int16_t>(a - b); }
};

template <class T>
void subtract(KernelContext& c, const Tensor& x, const Tensor& zero_points, const Tensor& y) {
  map<int16_t, T, T>(queue_of(c), Difference(), y, x, zero_points);
}

// Input 0 or 1 as int16, less its zero points. Those broadcast to it once they have `trailing_axes` more.
Tensor centred(KernelContext& c, int input, int trailing_axes = 0) {
  const Tensor& x = c.input(input);
  if (!c.has_input(input + 2) || x.size() == 0) return scratch_copy(c, x, DType::kInt16);
  const Tensor& given = c.input(input + 2);
  Shape shape;
  if (given.size() > 1) {
    shape = given.shape();
    shape.append(Shape::filled(trailing_axes, 1));
  }
  Tensor y = c.scratch_tensor(DType::kInt16, x.shape());
  const auto function = x.dtype() == DType::kInt8 ? subtract<int8_t> : subtract<uint8_t>;
  function(c, x, given.reshaped(shape), y);
  return y;
}

void matmul_integer(KernelContext& c) {
  const std::array factors{centred(c, 0), centred(c, 1)};
  const BatchedGemm problem = problem_of_matmul(c.with(factors, c.outputs()));
  multiply_portably<int32_t, int16_t, int16_t>(c, problem.a.tensor, problem.b.tensor, problem.y);
}

void conv_integer(KernelContext& c) {
  const Window window = make_window(c, kChannelsFirst, spatial_shape(c.input(1), kChannelsFirst));
  const Tensor x = centred(c, 0);
  const Tensor filters = centred(c, 1, c.input(1).rank() - 1);
  convolve_portably<false, int32_t, int16_t>(queue_of(c), window, c.attrs().get_int("groups"), x, filters,
                                             c.output());
}

}  // namespace

WEFT_CUDA_KERNELS(integer_gemms) {
  table.add("matmulInteger", matmul_integer);
  table.add("convInteger", conv_integer);
}

}  // namespace weft::cuda
