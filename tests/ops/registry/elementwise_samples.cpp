#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"
#include "tests/ops/registry/samples.h"

namespace weft::testing {
namespace {

Attributes required_attributes(const OpDef& op) {
  const AttrDef* alpha = op.find_attr("alpha");
  return alpha != nullptr && alpha->required ? Attributes{{"alpha", 3}} : Attributes{};
}

// An op of the tables gets a sample for each of its dtypes, and a large one for float32.
void add_table_op(Samples& s, const OpDef& op) {
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    if (!op.types[kT].contains(dtype)) continue;
    for (const int64_t rows : {3, 301}) {
      if (rows > 3 && dtype != DType::kFloat32) continue;
      std::vector<Tensor> inputs = {s.tensor(dtype, {rows, 2, 37}, -3, 3)};
      if (op.inputs.size() == 2)
        inputs.push_back(s.tensor(dtype, {rows, 1, 37}, dtype == DType::kBool ? 0 : 1, 3));
      s.add(op.name, inputs, required_attributes(op)).tolerance = kHalfTypes.contains(dtype) ? 1e-2 : 1e-5;
    }
  }
}

}  // namespace

WEFT_SAMPLES(elementwise) {
#define WEFT_UNARY_OP(name, ...) add_table_op(s, get_op(#name));
#define WEFT_BINARY_OP(name, ...) add_table_op(s, get_op(#name));
#include "ops/elementwise/binary_ops.def"
#include "ops/elementwise/unary_ops.def"

  const Tensor x = s.floats({5, 67, 101}, -3, 3);
  s.add("gelu", {x}, {{"approximate", "tanh"}});
  s.add("pow", {x, f32({}, {2})});
  s.add("sub", {s.floats({67, 1}), x});
  s.add("scal", {s.tensor(DType::kComplex64, {7, 3})}, {{"alpha", Floats{0.5, -2}}});

  s.add("clip", {x, f32({}, {-1}), f32({}, {2})});
  s.add("clip", {x, {}, s.floats({101})});
  s.add("clip", {s.tensor(DType::kInt64, {7, 9}, -9, 9), i64({}, {-2})});
  for (const DType dtype :
       {DType::kBool, DType::kFloat16, DType::kFloat32, DType::kComplex64, DType::kComplex128}) {
    s.add("where",
          {s.tensor(DType::kBool, {67, 1, 19}), s.tensor(dtype, {67, 15, 19}), s.tensor(dtype, {15, 1})});
  }

  s.add("cast", {x}, {{"dtype", DType::kFloat16}});
  for (int index = 1; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    if (dtype == DType::kString) continue;
    s.add("cast", {s.floats({3, 37}, -300, 300)}, {{"dtype", dtype}});
    if (kAllTypes.contains(dtype))
      s.add("cast", {s.tensor(dtype, {3, 37}, -99, 99)}, {{"dtype", DType::kInt32}});
  }
  s.add("bitcast", {x}, {{"dtype", DType::kUInt32}});
}

}  // namespace weft::testing
