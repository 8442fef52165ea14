#include "tests/ops/registry/samples.h"

#include <utility>

#include "base/text.h"

namespace weft::testing {
namespace {

std::vector<void (*)(Samples&)>& families() {
  static std::vector<void (*)(Samples&)> registered;
  return registered;
}

Samples collect() {
  Samples samples;
  for (const auto add : families()) {
    static_cast<Random&>(samples) = Random(1);  // A family's inputs do not depend on the other families.
    add(samples);
  }
  return samples;
}

}  // namespace

Sample& Samples::add(std::string_view op, std::vector<Tensor> inputs, Attributes attrs, int output_count) {
  return calls_.emplace_back(Sample{std::string(op), std::move(inputs), std::move(attrs), output_count});
}

void Samples::tested_in(std::string_view test_file, const std::vector<std::string_view>& ops) {
  for (const std::string_view op : ops) exemptions_.push_back({std::string(op), std::string(test_file)});
}

const Samples& all_samples() {
  static const Samples samples = collect();
  return samples;
}

std::string describe(const Sample& sample) {
  std::string inputs;
  for (const Tensor& input : sample.inputs) inputs += str(inputs.empty() ? "" : ", ", input);
  std::string text = str(sample.op, '(', inputs, ')');
  for (const NamedAttribute& attribute : sample.attrs) text += str(' ', attribute.name, '=', attribute.value);
  return text;
}

bool register_samples(void (*add)(Samples&)) noexcept {
  families().push_back(add);
  return true;
}

}  // namespace weft::testing
