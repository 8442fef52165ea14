#include "tests/support/random_pointwise.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/builder.h"
#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::testing {
namespace {

class PointwiseMaker {
 public:
  PointwiseMaker(Random& random, const std::vector<DType>& types) : random_(random), types_(types) {
    for (const OpDef* op : all_ops()) {
      if (op->element_loop != nullptr && !op->internal) ops_.push_back(op);
    }
    for (int64_t axis = random.integer(0, 3); axis > 0; --axis)
      shape_.push_back(pick<int64_t>({1, 2, 3, 5, 16, 17}));
    if (!shape_.empty() && one_in(3))
      shape_[random.integer(0, shape_.size() - 1)] = pick<int64_t>({0, 64, 131, 1100});
  }

  PointwiseSample make() {
    for (int64_t count = random_.integer(1, one_in(8) ? 20 : 4); count > 0; --count)
      values_.push_back(input(pick(types_)));
    for (int64_t count = random_.integer(2, one_in(8) ? 150 : 14); count > 0;) count -= try_node() ? 1 : 0;
    for (const Node& node : sample_.graph.nodes) {
      if (std::ranges::count(read_, node.output()) == 0 || one_in(8))
        b_.output(str("y", node.output()), node.output());
    }
    return std::move(sample_);
  }

 private:
  bool one_in(int64_t count) { return random_.integer(1, count) == 1; }

  template <class T>
  T pick(const std::vector<T>& items) {
    return items[random_.integer(0, std::ssize(items) - 1)];
  }

  Tensor elements(DType dtype) {
    Shape shape =
        shape_.slice(one_in(5) ? static_cast<int>(random_.integer(0, shape_.size())) : 0, shape_.size());
    for (int64_t& size : shape) size = one_in(5) ? 1 : size;
    Tensor tensor =
        random_.tensor(dtype, shape, dtype == DType::kBool ? 0 : -3, dtype == DType::kBool ? 1 : 3);
    for (int count = 0; count < 3 && dtype == DType::kFloat32 && tensor.size() > 8; ++count)
      tensor.data<float>()[random_.integer(0, tensor.size() - 1)] =
          pick<float>({NAN, INFINITY, -INFINITY, -0.0F, 3e38F});
    return tensor;
  }

  ValueId input(DType dtype) {
    const Tensor tensor = elements(dtype);
    Dims dims = to_dims(tensor.shape());
    for (Dim& size : dims) size = one_in(3) ? Dim::unknown() : size;
    sample_.inputs.push_back(one_in(2) ? scrambled(tensor, random_) : tensor);
    return b_.input(str("x", sample_.inputs.size()), {dtype, dims});
  }

  ValueId operand(DType dtype) {
    if (one_in(5))
      return b_.constant(one_in(3) ? elements(dtype)
                                   : random_.tensor(dtype, Shape::filled(random_.integer(0, 1), 1), 0, 3));
    const ValueId value = one_in(2) ? values_.back() : pick(values_);
    read_.push_back(value);
    return b_.cast(value, dtype);
  }

  bool try_node() {
    const OpDef& op =
        one_in(2) ? get_op(pick<const char*>({"add", "sub", "mul", "where", "less"})) : *pick(ops_);
    const DType dtype = pick(types_);
    const bool may_divide_by_zero =
        kIntegerTypes.contains(dtype) &&
        std::set<std::string>{"div", "floorDiv", "mod", "fmod", "pow"}.contains(op.name);
    if (!op.types[kT].contains(dtype) || may_divide_by_zero || op.name == "complex") return false;
    std::vector<ValueId> inputs;
    for (const Port& port : op.inputs) {
      const bool absent = port.arity == Port::Arity::kOptional && one_in(3);
      inputs.push_back(absent ? kNoValue
                              : operand(port.type.kind == TypeRule::Kind::kFixed ? port.type.dtype : dtype));
    }
    // A power has quicker ways if it is known to be one number, which round differently.
    if (op.name == "pow") inputs[1] = b_.scalar(dtype, pick<double>({2, 3, 0.5, 1.7}));
    // The sign of a NaN that two others make depends on their order, which is free.
    if (op.name == "sgnbit" && kFloatTypes.contains(dtype))
      inputs[0] = b_.add("where", {b_.add("isNan", {inputs[0]}), b_.scalar(dtype, -1), inputs[0]});
    Attributes attrs;
    if (op.find_attr("alpha") != nullptr) attrs.set("alpha", 2);
    if (op.find_attr("dtype") != nullptr) attrs.set("dtype", pick(types_));
    values_.push_back(b_.add(op.name, inputs, attrs));
    return true;
  }

  Random& random_;
  const std::vector<DType>& types_;
  std::vector<const OpDef*> ops_;
  Shape shape_;
  PointwiseSample sample_;
  GraphBuilder b_{sample_.graph};
  std::vector<ValueId> values_;
  std::vector<ValueId> read_;
};

}  // namespace

PointwiseSample random_pointwise_graph(Random& random, const std::vector<DType>& types) {
  return PointwiseMaker(random, types).make();
}

}  // namespace weft::testing
