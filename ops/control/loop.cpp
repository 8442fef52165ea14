#include <algorithm>
#include <cstring>

#include "ops/control/subgraph_types.h"
#include "ops/core/copy.h"

namespace weft {
namespace {

// The node's inputs and the body's both start with two that steer the loop, and go on alike.
constexpr int kSteeringInputs = 2;

ValueType stacked_type(const ValueType& item) {
  require(item.plain() && element_size(item.dtype) > 0, "cannot stack values that are ", item);
  ValueType type = item;
  if (type.ranked) type.dims.insert(0, Dim::unknown());
  return type;
}

void loop_types(ShapeContext& c) {
  const Signature& body = c.subgraph(0);
  if (c.has_input(0)) check_single(c.input(0), DType::kInt64, "the trip count");
  if (c.has_input(1)) check_single(c.input(1), DType::kBool, "the condition");
  check_arguments(c, kSteeringInputs, body, kSteeringInputs);
  require(std::ssize(body.outputs) == 1 + c.output_count(), "the body has ", body.outputs.size(),
          " outputs; expected the condition and ", c.output_count(), " more");
  check_single(body.inputs[0], DType::kInt64, "the body's first input");
  check_single(body.inputs[1], DType::kBool, "the body's second input");
  check_single(body.outputs[0], DType::kBool, "the body's first output");
  const int64_t carried = c.attrs().get_int("carried");
  const int64_t most = std::min<int64_t>(c.output_count(), std::ssize(body.inputs) - kSteeringInputs);
  require(carried >= 0 && carried <= most, "'carried' is ", carried, "; expected 0 to ", most);
  for (int i = 0; i < c.output_count(); ++i) {
    const ValueType& result = body.outputs[1 + i];
    c.output(i) = i < carried ? either(c.input(kSteeringInputs + i), result, str("carried value ", i))
                              : stacked_type(result);
  }
}

// Tensors of one shape along a new first axis, which grows by doubling.
class Stack {
 public:
  void push(const Tensor& item) {
    if (count_ == 0) item_shape_ = item.shape();
    require(item.shape() == item_shape_, "a stacked output has the shape ", item.shape(), " in iteration ",
            count_, ", but had ", item_shape_, " before");
    if (count_ == 0 || count_ == buffer_.dim(0)) grow(item.dtype());
    copy_elements(item, buffer_.view(item_shape_, dense_strides(item_shape_), count_++ * item.size()));
  }

  bool empty() const { return count_ == 0; }
  Tensor stacked() const { return buffer_.view(shape_for(count_), buffer_.strides()); }

 private:
  Shape shape_for(int64_t count) const {
    Shape shape = item_shape_;
    shape.insert(0, count);
    return shape;
  }

  void grow(DType dtype) {
    const Tensor larger = Tensor::allocate(dtype, shape_for(std::max<int64_t>(checked_mul(count_, 2), 1)));
    if (buffer_.size() > 0) std::memcpy(larger.bytes(), buffer_.bytes(), buffer_.byte_size());
    buffer_ = larger;
  }

  Shape item_shape_;
  Tensor buffer_;
  int64_t count_ = 0;
};

void run_loop(KernelContext& c) {
  const int carried = static_cast<int>(c.attrs().get_int("carried"));
  const int64_t trips = c.has_input(0) ? single<int64_t>(c.input(0), "the trip count") : INT64_MAX;
  bool go_on = !c.has_input(1) || single<bool>(c.input(1), "the condition");
  int64_t iteration = 0;

  std::vector<Tensor> arguments(c.inputs().begin(), c.inputs().end());
  arguments.resize(std::max<size_t>(arguments.size(), kSteeringInputs));
  arguments[0] = Tensor(DType::kInt64, {}, &iteration);
  arguments[1] = Tensor(DType::kBool, {}, &go_on);
  std::vector<Tensor> results(1 + c.output_count());
  std::vector<Stack> stacks(c.output_count() - carried);

  for (; go_on && iteration < trips; ++iteration) {
    checkpoint();
    c.state().call_subgraph(0, arguments, results);
    // Any result may be `iteration` or `go_on` itself, so those change last.
    for (int i = 0; i < carried; ++i) {
      const Tensor& next = results[1 + i];
      arguments[kSteeringInputs + i] = next.kind() == ValueKind::kTensor ? owned(next) : next;
    }
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push(results[1 + carried + i]);
    go_on = single<bool>(results[0], "the body's condition");
    std::fill(results.begin(), results.end(), Tensor());
  }

  for (int i = 0; i < carried; ++i) c.set_output(i, arguments[kSteeringInputs + i]);
  // After no iteration, a stacked output stays as the runtime gave it: empty, and of its inferred type.
  for (int i = carried; i < c.output_count(); ++i) {
    if (const Stack& stack = stacks[i - carried]; !stack.empty()) c.set_output(i, stack.stacked());
  }
}

}  // namespace

WEFT_DECLARE_OP(loop) {
  op.doc(
        "Calls its subgraph, (iteration, condition, values...) -> (condition, carried..., stacked...), "
        "while the condition holds and at most `maxTrips` times. The first `carried` values pass from each "
        "iteration to the next; the rest stay as they are. The results are the last carried values, then "
        "the stacked ones joined along a new first axis.")
      .optional_input("maxTrips", DType::kInt64)
      .optional_input("condition", DType::kBool)
      .variadic_input("values", kAnyValue, 0)
      .variadic_output("results", kAnyValue)
      .required_attr("carried", AttrType::kInt)
      .subgraphs(1)
      .shape(loop_types)
      .dynamic()
      .strided()
      .cpu(run_loop);
}

}  // namespace weft
