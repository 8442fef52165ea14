#include "graph/streaming/conversion.h"

#include <cstring>

#include "ops/core/copy.h"
#include "ops/core/tensor/narrowed.h"

namespace weft::streaming {

bool same_constant(const Tensor* a, const Tensor* b) {
  return a != nullptr && b != nullptr && a->shape() == b->shape() &&
         (a->bytes() == b->bytes() || a->size() == 0 ||
          std::memcmp(a->bytes(), b->bytes(), a->byte_size()) == 0);
}

ValueId Conversion::fixed(ValueId value) const {
  if (values[value].fixed == kNoValue) refuse(values[value].obstacle);
  return values[value].fixed;
}

const Stream& StreamedNode::padded_stream(int input) const {
  const std::optional<Stream>& stream = translation(input).stream;
  if (!stream) refuse(describe_input(input), " does not follow time, but another one does");
  return *stream;
}

ValueId StreamedNode::fixed(int input) const {
  if (is_stream(input)) refuse(describe_input(input), " follows time; expected it to stay the same");
  return has_input(input) ? c_.fixed(node_.inputs[input]) : kNoValue;
}

const Tensor& StreamedNode::constant(int input) const {
  if (!same_constant(known(input), c_.longer.constant(node_.inputs[input])))
    refuse(describe_input(input), " is not known before a run; expected a constant");
  return *known(input);
}

ValueId StreamedNode::steady(int input, int axis, int64_t steps) const {
  ValueId one_step = translation(input).repeated;
  if (const Tensor* whole = known(input); whole != nullptr && whole->size() > 0) {
    const Tensor first = clone(narrowed(*whole, axis, 0, 1));
    const auto repeats_first = [&](const Tensor* signal) {
      const Tensor repeated = signal != nullptr ? densified(first.broadcast_to(signal->shape())) : Tensor();
      return signal == nullptr ? one_step != kNoValue : same_constant(signal, &repeated);
    };
    const bool uniform = repeats_first(whole) && repeats_first(c_.longer.constant(node_.inputs[input]));
    one_step = uniform ? builder().constant(first) : kNoValue;
  }
  Shape chunk = shape(input);
  const int source_axis = one_step != kNoValue ? axis + builder().rank(one_step) - chunk.size() : 0;
  if (one_step == kNoValue || (source_axis >= 0 && builder().shape(one_step)[source_axis] != 1))
    refuse(describe_input(input), " changes along time, but does not come from a streamed input");
  chunk[axis] = steps;
  return builder().add("broadcastTo", {one_step}, {{"shape", chunk}});
}

std::vector<ValueId> StreamedNode::inputs_with(ValueId first) const {
  std::vector<ValueId> inputs{first};
  for (int input = 1; input < input_count(); ++input) inputs.push_back(fixed(input));
  return inputs;
}

}  // namespace weft::streaming
