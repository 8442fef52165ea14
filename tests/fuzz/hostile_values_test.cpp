// Every op, with one attribute, operand or size at a time pushed to an extreme. It may compute or refuse; the
// test is that the process lives, nothing else is thrown, and the sanitizers stay silent.
#include <algorithm>
#include <set>

#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"
#include "tests/fuzz/edge_values.h"
#include "tests/fuzz/sample_graph.h"
#include "tests/fuzz/targets.h"
#include "tests/support/graphs.h"

namespace weft::testing {
namespace {

constexpr size_t kSamplesOfAnOp = 4;

using Visit = FunctionRef<void(const Sample&)>;

// Each item in turn, then all at once; then a shorter and a longer list.
template <class T, size_t N>
std::vector<Attribute> spoiled_lists(std::span<const T> items, const std::array<T, N>& edges) {
  const std::vector<T> list(items.begin(), items.end());
  std::vector<Attribute> lists;
  for (const T edge : edges) {
    for (size_t i = 0; i < list.size() && list.size() > 1; ++i) {
      std::vector<T> changed = list;
      changed[i] = edge;
      lists.emplace_back(changed);
    }
    lists.emplace_back(std::vector<T>(list.size(), edge));
  }
  for (const size_t size : {size_t{0}, size_t{1}, list.size() + 1, size_t{3} * kMaxRank}) {
    lists.emplace_back(std::vector<T>(size, 1));
  }
  return lists;
}

std::vector<Attribute> hostile_values(const AttrDef& def, const Attribute* given) {
  std::vector<Attribute> values(def.choices.begin(), def.choices.end());
  const bool listed = given != nullptr && given->type() == def.type;
  if (def.type == AttrType::kInts) {
    return spoiled_lists(listed ? given->as_ints() : std::span(kEdgeIntegers).first(2), kEdgeIntegers);
  }
  if (def.type == AttrType::kFloats) {
    return spoiled_lists(listed ? given->as_floats() : std::span(kEdgeFloats).first(2), kEdgeFloats);
  }
  if (def.type == AttrType::kBool) values = {false, true};
  if (def.type == AttrType::kString) values.emplace_back("");
  if (def.type == AttrType::kInt || def.type == AttrType::kNumber) {
    values.insert(values.end(), kEdgeIntegers.begin(), kEdgeIntegers.end());
  }
  if (def.type == AttrType::kFloat || def.type == AttrType::kNumber) {
    values.insert(values.end(), kEdgeFloats.begin(), kEdgeFloats.end());
  }
  for (int number = 1; def.type == AttrType::kDType && number < kDTypeCount; ++number) {
    values.emplace_back(static_cast<DType>(number));
  }
  return values;
}

void spoil_attributes(const Sample& sample, Visit visit) {
  for (const AttrDef& def : get_op(sample.op).attrs) {
    for (const Attribute& value : hostile_values(def, sample.attrs.find(def.name))) {
      Sample changed = sample;
      changed.attrs.set(def.name, value);
      visit(changed);
    }
  }
}

template <class T>
Tensor filled_like(const Tensor& like, T value) {
  const Tensor one = evaluate("cast", {Tensor::scalar(value)}, {{"dtype", like.dtype()}});
  return clone(one.broadcast_to(like.shape()));
}

// The last integer operand meets each value with the others at their lowest, as in INT_MIN / -1.
void spoil_elements(const Sample& sample, Visit visit) {
  for (size_t index = 0; index < sample.inputs.size(); ++index) {
    const Tensor& operand = sample.inputs[index];
    Sample changed = sample;
    const auto try_each = [&](const auto& edges) {
      for (const auto edge : edges) {
        changed.inputs[index] = filled_like(operand, edge);
        visit(changed);
      }
    };
    if (kFloatTypes.contains(operand.dtype())) try_each(kEdgeFloats);
    if (!kIntegerTypes.contains(operand.dtype())) continue;
    try_each(kEdgeIntegers);
    if (index == 0 || sample.inputs[0].dtype() != operand.dtype()) continue;
    changed.inputs[0] =
        filled_like(sample.inputs[0], operand.dtype() == DType::kInt64 ? INT64_MIN : INT32_MIN);
    try_each(kEdgeIntegers);
  }
}

// Sizes of one value change together, so that the operands still agree. An empty tensor costs nothing,
// however long its other axes are.
void spoil_sizes(const Sample& sample, Visit visit) {
  std::set<int64_t> sizes;
  for (const Tensor& operand : sample.inputs) sizes.insert(operand.shape().begin(), operand.shape().end());
  for (const int64_t emptied : sizes) {
    for (const int64_t stretched : sizes) {
      refusal_of([&] {
        std::vector<Tensor> operands;
        for (const Tensor& operand : sample.inputs) {
          Shape shape = operand.shape();
          for (int64_t& size : shape)
            size = size == emptied ? 0 : size == stretched ? int64_t{1} << 40 : size;
          operands.push_back(shape == operand.shape() ? operand : Tensor::zeros(operand.dtype(), shape));
        }
        visit({sample.op, operands, sample.attrs, sample.output_count});
      });
    }
  }
}

void spoil_ranks(const Sample& sample, Visit visit) {
  for (size_t index = 0; index < sample.inputs.size(); ++index) {
    Sample changed = sample;
    changed.inputs[index] = {};
    visit(changed);
    if (!sample.inputs[index].defined()) continue;
    for (const int rank : {0, 1, 2, 3, 4, kMaxRank}) {
      changed.inputs[index] = Tensor::zeros(sample.inputs[index].dtype(), Shape::filled(rank, 1));
      visit(changed);
    }
  }
}

int64_t elements_in(const Sample& sample) {
  int64_t count = 0;
  for (const Tensor& operand : sample.inputs) count += operand.size();
  return count;
}

// The smallest of those with different attributes or dtypes.
std::vector<Sample> samples_of(const std::string& op) {
  std::vector<Sample> samples;
  std::ranges::copy_if(all_samples().calls(), std::back_inserter(samples),
                       [&](const Sample& s) { return s.op == op; });
  std::ranges::stable_sort(samples, {}, elements_in);
  std::set<std::string> kinds;
  std::erase_if(samples, [&](const Sample& sample) {
    const DType dtype = sample.inputs.empty() ? DType::kUndefined : sample.inputs[0].dtype();
    return kinds.size() == kSamplesOfAnOp ||
           !kinds.insert(str(dtype, describe({op, {}, sample.attrs}))).second;
  });
  return samples;
}

std::set<std::string> sampled_ops() {
  std::set<std::string> ops;
  for (const Sample& sample : all_samples().calls()) ops.insert(sample.op);
  return ops;
}

class HostileValues : public ::testing::TestWithParam<std::string> {};

TEST_P(HostileValues, AreComputedOrRefused) {
  const auto attempt = [](const Sample& sample) {
    // As written, and with constant operands for the passes to pack.
    for (const bool optimize : {false, true}) {
      if (optimize && (sample.inputs.size() < 2 || get_op(sample.op).internal)) continue;
      const auto run = [&] {
        const auto [graph, inputs] = graph_of(sample, optimize ? 1 : sample.inputs.size());
        run_briefly(graph, inputs, optimize);
      };
      EXPECT_NO_THROW(refusal_of(run)) << describe(sample);
    }
  };
  for (const Sample& sample : samples_of(GetParam())) {
    for (const auto spoil : {spoil_attributes, spoil_elements, spoil_sizes, spoil_ranks})
      spoil(sample, attempt);
  }
}

INSTANTIATE_TEST_SUITE_P(EveryOp, HostileValues, ::testing::ValuesIn(sampled_ops()),
                         [](const auto& instance) { return instance.param; });

}  // namespace
}  // namespace weft::testing
