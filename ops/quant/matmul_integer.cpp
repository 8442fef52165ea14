#include <algorithm>

#include "ops/blas/matmul_shapes.h"
#include "ops/nn/batch.h"
#include "ops/quant/integer_matmul.h"

namespace weft {
namespace {

enum MatmulInput : uint8_t { kA, kB, kAZeroPoint, kBZeroPoint };

/// A zero point broadcasts to its matrices, and does not vary along the axis that is summed.
void check_zero_point(const ShapeContext& c, int index, Dims expected, int summed_axis) {
  if (!c.has_input(index) || !differs(product(c.shape(index)), 1)) return;
  const Dims& given = c.shape(index);
  expected[summed_axis] = 1;
  require(may_broadcast_to(given, expected), "input '", c.op().input_port(index).name, "' has the shape ",
          given, "; expected one that broadcasts to ", expected);
}

Dims integer_matmul_shape(ShapeContext& c) {
  const Dims result = matmul_shape(c);
  check_zero_point(c, kAZeroPoint, c.shape(kA), c.rank(kA) - 1);
  check_zero_point(c, kBZeroPoint, c.shape(kB), std::max(0, c.rank(kB) - 2));
  return result;
}

void matmul_integer(KernelContext& c) {
  const Tensor& a = c.input(kA);
  const Tensor b = c.input(kB).rank() > 1 ? c.input(kB) : c.input(kB).reshaped({c.input(kB).size(), 1});
  const int matrix_axes = int{a.rank() > 1} + int{c.input(kB).rank() > 1};
  const Shape batch = c.output().shape().slice(0, c.output().rank() - matrix_axes);
  const auto item = [&](const Tensor& tensor, DType dtype, int64_t index) {
    simd::ByteMatrix matrix = byte_matrix(tensor, dtype);
    if (tensor.size() > 1) matrix.data += batch_offset(tensor, 2, batch, index);
    return matrix;
  };
  const Tensor a_points = c.has_input(kAZeroPoint) ? c.input(kAZeroPoint) : Tensor();
  const Tensor b_points = c.has_input(kBZeroPoint) ? c.input(kBZeroPoint) : Tensor();
  const int64_t m = a.rank() > 1 ? a.dim(-2) : 1;
  const int64_t n = b.dim(-1);
  const simd::IntegerPacking packing(a.dim(-1), n);
  auto* packed = c.scratch<std::byte>(packing.bytes);
  const simd::ByteMatrix rows = unsigned_rows(c, a);
  for (int64_t index = 0; index < c.output().size() / (m * n); ++index) {
    if (index == 0 || b.rank() > 2) {
      simd::pack_integers(item(b, b.dtype(), index), item(b_points, b.dtype(), index), packing, packed);
    }
    const int64_t first_row = a.size() == 0 ? 0 : batch_offset(a, 2, batch, index) / packing.rows;
    multiply_in_blocks(c,
                       {.a = rows.from(first_row, 0).data,
                        .a_stride = rows.row_stride,
                        .a_zero_points = item(a_points, a.dtype(), index),
                        .rows = m,
                        .columns = n,
                        .output = simd::IntegerOutput{c.output().bytes(), n}.from(index * m, 0)},
                       packing, packed);
  }
}

}  // namespace

WEFT_DECLARE_OP(matmulInteger) {
  op.doc(
        "matmul(a - aZeroPoint, b - bZeroPoint), summed exactly in int32. A zero point broadcasts, and may "
        "differ between the rows of a or the columns of b.")
      .types(kT, kByteTypes)
      .types(kU, kByteTypes)
      .input("a", kT)
      .input("b", kU)
      .optional_input("aZeroPoint", kT)
      .optional_input("bZeroPoint", kU)
      .output("y", DType::kInt32)
      .shape(integer_matmul_shape)
      .flops(matmul_flops)
      .cpu(matmul_integer);
}

}  // namespace weft
