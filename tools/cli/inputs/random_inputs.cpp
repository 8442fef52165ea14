#include "tools/cli/inputs/random_inputs.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <random>

#include "ops/core/tensor/type_lists.h"
#include "tools/cli/inputs/input_flags.h"

namespace weft::cli {
namespace {

using NamedSizes = std::map<std::string, int64_t, std::less<>>;

Shape parse_sizes(std::string_view text, const std::string& flag) {
  Shape shape;
  for (const char *next = text.data(), *end = next + text.size(); next != end;) {
    int64_t size = -1;
    next = std::from_chars(next, end, size).ptr;
    const bool separated = next == end || ((*next == 'x' || *next == ',') && next + 1 != end);
    if (size < 0 || !separated || shape.size() == kMaxRank) {
      throw UsageError(str("--shape: expected NAME=SIZES, such as x=1x3x224x224, got ", quote(flag)));
    }
    shape.push_back(size);
    if (next != end) ++next;
  }
  return shape;
}

template <class T>
void fill_randomly(const Tensor& tensor, std::mt19937_64& random) {
  using Real = RealOf<T>;
  for (Real& element : std::span(tensor.data<Real>(), tensor.byte_size() / sizeof(Real))) {
    if constexpr (std::is_integral_v<T>) {
      // A lone integer is likelier a length than an index.
      element = static_cast<T>(tensor.size() == 1 ? 1 : random() % 2);
    } else {
      element = static_cast<Real>(static_cast<float>(random() >> 40U) * 0x1p-23F - 1);
    }
  }
}

Tensor random_value(const ValueType& type, const Shape& shape, std::mt19937_64& random) {
  Tensor tensor = Tensor::zeros(type.dtype, shape);
  if (kAllTypes.contains(type.dtype)) {
    BUILD_SINGLE_SELECTOR(type.dtype, fill_randomly, (tensor, random), WEFT_ALL_TYPES);
  }
  return type.kind == ValueKind::kSequence ? Tensor::sequence(type.dtype, {tensor}) : tensor;
}

class ShapeChooser {
 public:
  ShapeChooser(const Model& model, const std::vector<Tensor>& inputs)
      : model_(model), chosen_(inputs.size()) {
    for (size_t index = 0; index < inputs.size(); ++index) learn(index, inputs[index].shape());
  }

  void add_flag(const std::string& flag) {
    const size_t sign = flag.rfind('=');
    const Shape shape = parse_sizes(std::string_view(flag).substr(sign + 1), flag);
    const auto inputs = model_.graph().caller_inputs();
    if (sign == std::string::npos && inputs.size() != 1) {
      throw UsageError(str("--shape: say which input is meant, as in NAME=", printable(flag)));
    }
    const std::string name = sign == std::string::npos ? inputs[0].name : flag.substr(0, sign);
    const auto is_named = [&](const GraphInput& input) { return input.name == name; };
    const auto has_axis = [&](const GraphInput& input) {
      return std::find(input.dim_names.begin(), input.dim_names.end(), name) != input.dim_names.end();
    };
    if (shape.size() == 1 && std::none_of(inputs.begin(), inputs.end(), is_named) &&
        std::any_of(inputs.begin(), inputs.end(), has_axis)) {
      sizes_[name] = shape[0];
      return;
    }
    const size_t index = model_.input_index(name);
    chosen_[index] = shape;
    learn(index, shape);
  }

  const std::optional<Shape>& chosen(size_t index) const { return chosen_[index]; }

  Shape inferred(size_t index) const {
    const GraphInput& input = model_.graph().inputs[index];
    const ValueType& type = model_.input_type(index);
    const Shape advised = input.advised_shape.value_or(Shape{});
    if (!type.ranked && !input.advised_shape && type.kind == ValueKind::kTensor) {
      fail("input ", quote(input.name), " has no declared shape; give it with -i or --shape");
    }
    Shape shape;
    for (int axis = 0; axis < (type.ranked ? type.rank() : advised.size()); ++axis) {
      const auto named =
          axis < std::ssize(input.dim_names) ? sizes_.find(input.dim_names[axis]) : sizes_.end();
      shape.push_back(type.ranked && type.dims[axis].known()       ? type.dims[axis].value()
                      : named != sizes_.end()                      ? named->second
                      : axis < advised.size() && advised[axis] > 0 ? advised[axis]
                                                                   : 1);
    }
    return shape;
  }

 private:
  void learn(size_t index, const Shape& shape) {
    const std::vector<std::string>& names = model_.graph().inputs[index].dim_names;
    for (int axis = 0; axis < shape.size() && axis < std::ssize(names); ++axis) {
      if (!names[axis].empty()) sizes_.try_emplace(names[axis], shape[axis]);
    }
  }

  const Model& model_;
  std::vector<std::optional<Shape>> chosen_;
  NamedSizes sizes_;
};

}  // namespace

void add_random_inputs(const Model& model, const std::vector<std::string>& shape_flags, bool fill_all,
                       uint64_t seed, std::vector<Tensor>& inputs) {
  ShapeChooser shapes(model, inputs);
  for (const std::string& flag : shape_flags) shapes.add_flag(flag);
  std::mt19937_64 random(seed);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const std::optional<Shape>& chosen = shapes.chosen(index);
    if (inputs[index].defined()) {
      if (!chosen || *chosen == inputs[index].shape()) continue;
      fail("input ", quote(model.graph().inputs[index].name), " is ", inputs[index], ", but --shape says ",
           *chosen);
    }
    if (chosen || (fill_all && is_required(model, index))) {
      const Shape shape = chosen ? *chosen : shapes.inferred(index);
      inputs[index] =
          with_context([&] { return str("input ", quote(model.graph().inputs[index].name), ' ', shape); },
                       [&] { return random_value(model.input_type(index), shape, random); });
    }
  }
}

}  // namespace weft::cli
