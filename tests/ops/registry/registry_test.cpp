// What must hold for every op, checked on the samples in this folder.
#include "ops/core/registry.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "ops/core/tensor/allocator.h"
#include "ops/core/tensor/type_lists.h"
#include "ops/core/validate.h"
#include "tests/ops/registry/samples.h"
#include "tests/support/stacks.h"
#include "tests/support/tensors.h"

namespace weft::testing {
namespace {

using Tensors = std::vector<Tensor>;

/// Memory that starts as garbage, between guard bytes that are checked when it is given back.
class GuardedMemory final : public MemorySource {
 public:
  explicit GuardedMemory(int garbage) : garbage_(garbage) {}

  void* acquire(int64_t bytes) override {
    auto* block =
        static_cast<std::byte*>(operator new(bytes + 2 * kGuardBytes, std::align_val_t{kAlignment}));
    std::memset(block, garbage_, bytes + 2 * kGuardBytes);
    return block + kGuardBytes;
  }

  void release(void* data, int64_t bytes) noexcept override {
    std::byte* block = static_cast<std::byte*>(data) - kGuardBytes;
    for (const std::byte* guard : {block, block + kGuardBytes + bytes}) {
      EXPECT_EQ(std::count(guard, guard + kGuardBytes, static_cast<std::byte>(garbage_)), kGuardBytes)
          << "a write outside a buffer of " << bytes << " bytes";
    }
    operator delete(block, std::align_val_t{kAlignment});
  }

 private:
  static constexpr int64_t kGuardBytes = 4 * kAlignment;
  int garbage_;
};

void for_each_sample(FunctionRef<void(const Sample&, const OpDef&)> check) {
  for (const Sample& sample : all_samples().calls()) {
    SCOPED_TRACE(describe(sample));
    try {
      check(sample, get_op(sample.op));
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

Tensors run(const Sample& sample, const Tensors& inputs, Workers* workers = nullptr) {
  return evaluate_all(sample.op, inputs, sample.attrs, sample.output_count, workers);
}

Tensors run(const Sample& sample) { return run(sample, sample.inputs); }

Tensors copies(Tensors tensors) {
  for (Tensor& tensor : tensors) tensor = tensor.defined() ? clone(tensor) : tensor;
  return tensors;
}

void expect_identical(const Tensors& actual, const Tensors& expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (!expected[i].defined()) continue;
    EXPECT_TRUE(identical(actual[i], expected[i])) << "in tensor " << i;
  }
}

/// The types of the outputs, from inputs whose types are changed by `change`.
std::vector<ValueType> infer(const Sample& sample, FunctionRef<void(ValueType&)> change) {
  std::vector<ValueType> types(sample.inputs.size());
  std::vector<const ValueType*> present(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    if (!sample.inputs[i].defined()) continue;
    types[i] = ValueType::of(sample.inputs[i]);
    change(types[i]);
    present[i] = &types[i];
  }
  const OpDef& op = get_op(sample.op);
  const Attributes attrs = complete_attributes(op, sample.attrs);
  std::vector<ValueType> inferred(sample.output_count);
  ShapeContext c(op, attrs, present, inferred);
  infer_outputs(c);
  return inferred;
}

/// Infers from inputs whose types are changed by `blur`, and compares what it claims with the real outputs.
void expect_sound_inference(const Sample& sample, const Tensors& outputs,
                            FunctionRef<void(ValueType&)> blur) {
  const std::vector<ValueType> inferred = infer(sample, blur);
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_EQ(inferred[i].dtype, outputs[i].dtype());
    if (!inferred[i].ranked || outputs[i].kind() != ValueKind::kTensor) continue;
    ASSERT_EQ(inferred[i].rank(), outputs[i].rank());
    for (int axis = 0; axis < outputs[i].rank(); ++axis) {
      const Dim claimed = inferred[i].dims[axis];
      const int64_t actual = outputs[i].dim(axis);
      bool wrong = differs(claimed, actual);
      for (const Tensor& input : sample.inputs) {
        for (const int64_t size : input.shape()) wrong |= size != actual && claimed == Dim::numbered(0, size);
      }
      EXPECT_FALSE(wrong) << str("axis ", axis, " of output ", i, ", ", outputs[i], ", is inferred as ",
                                 inferred[i]);
    }
  }
}

/// Compares what is claimed when every axis of the size `original` is a symbol with what it is at `size`.
void expect_claims_hold(const Sample& sample, int64_t original, int64_t size) {
  const auto with = [&](Dim replacement) {
    return infer(sample,
                 [&](ValueType& type) { std::ranges::replace(type.dims, Dim(original), replacement); });
  };
  const std::vector<ValueType> claimed = with(Dim::named("n"));
  std::vector<ValueType> actual;
  try {
    actual = with(size);
  } catch (const Error&) {
    return;
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    for (int axis = 0; claimed[i].ranked && axis < claimed[i].rank(); ++axis) {
      const Dim claim = claimed[i].dims[axis];
      if ((!claim.known() && !claim.symbolic()) || !actual[i].dims[axis].known()) continue;
      EXPECT_EQ(evaluate(claim, [&](Dim) { return size; }), actual[i].dims[axis].value())
          << "axis " << axis << " is " << formula_of(claim) << ", with n = " << size << " for " << original;
    }
  }
}

/// Runs the kernel with its first output in the memory of input `index`.
Tensors run_in_place(const Sample& sample, const OpDef& op, size_t index, const Tensors& like) {
  const Tensors inputs = copies(sample.inputs);
  Tensors outputs;
  for (const Tensor& output : like) outputs.push_back(Tensor::allocate(output.dtype(), output.shape()));
  outputs[0] = Tensor(like[0].dtype(), like[0].shape(), inputs[index].bytes(), inputs[index].owner());
  const Attributes attrs = complete_attributes(op, sample.attrs);
  HostServices services(several_threads());
  NodeState state;
  KernelContext c(op, attrs, inputs, outputs, services, state);
  std::unique_ptr<Kernel> instance;
  op.cpu.run(c, instance);
  return outputs;
}

TEST(EveryOp, HasASampleOrATestOfItsOwn) {
  std::set<std::string> covered;
  for (const Sample& sample : all_samples().calls()) covered.insert(sample.op);
  for (const Exemption& exemption : all_samples().exemptions()) {
    EXPECT_NE(find_op(exemption.op), nullptr) << exemption.op;
    EXPECT_EQ(access(exemption.test_file.c_str(), R_OK), 0) << "there is no " << exemption.test_file;
    covered.insert(exemption.op);
  }
  for (const OpDef* op : all_ops()) {
    EXPECT_TRUE(covered.contains(op->name))
        << "add " << op->name << " to tests/ops/registry/" << op->family << "_samples.cpp";
  }
}

TEST(EveryOp, InfersTheShapesThatItGives) {
  for_each_sample([](const Sample& sample, const OpDef&) {
    const Tensors outputs = run(sample);
    expect_sound_inference(sample, outputs, [](ValueType&) {});
    // Equal sizes share a symbol.
    expect_sound_inference(sample, outputs, [](ValueType& type) {
      for (Dim& dim : type.dims) dim = dim == 1 ? dim : Dim::numbered(0, dim.value());
    });
    expect_sound_inference(
        sample, outputs, [](ValueType& type) { type.dims = Dims::filled(type.dims.size(), Dim::unknown()); });
    expect_sound_inference(sample, outputs, [](ValueType& type) { type.ranked = false; });
  });
}

TEST(EveryOp, InfersSizesThatHoldForEmptyAndShortAxes) {
  for_each_sample([](const Sample& sample, const OpDef&) {
    std::set<int64_t> sizes;
    for (const Tensor& input : sample.inputs) sizes.insert(input.shape().begin(), input.shape().end());
    for (const int64_t original : sizes) {
      for (const int64_t size : {0, 1, 2, 5}) expect_claims_hold(sample, original, size);
    }
  });
}

TEST(EveryOp, RunsOnASmallStack) {
  for_each_sample([](const Sample& sample, const OpDef&) {
    Random random(4);
    Tensors strided = sample.inputs;
    for (Tensor& input : strided) input = input.defined() ? scrambled(input, random) : input;
    Tensors actual;
    on_stack_of(kSmallStackBytes, [&] {
      run(sample, strided);
      actual = run(sample);
    });
    expect_identical(actual, run(sample));
  });
}

TEST(EveryOp, GivesTheSameForStridedInputs) {
  for_each_sample([](const Sample& sample, const OpDef& op) {
    if (!op.strided && op.view == nullptr) return;  // Other kernels never see strides.
    const Tensors expected = run(sample);
    Random random(3);
    for (int round = 0; round < 4; ++round) {
      Tensors inputs = sample.inputs;
      for (Tensor& input : inputs) input = input.defined() ? scrambled(input, random) : input;
      const Tensors actual = run(sample, inputs);
      for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(close(actual[i], expected[i], sample.tolerance));
    }
  });
}

TEST(EveryOp, GivesTheSameBitsOnSeveralThreads) {
  for_each_sample([](const Sample& sample, const OpDef&) {
    expect_identical(run(sample, sample.inputs, several_threads()), run(sample));
  });
}

TEST(EveryOp, GivesTheSameBitsInPlace) {
  for_each_sample([](const Sample& sample, const OpDef& op) {
    if (op.in_place_input == OpDef::kNoInput) return;
    const Tensors expected = run(sample);
    const bool widened =
        op.widens_halves && std::any_of(sample.inputs.begin(), sample.inputs.end(),
                                        [](auto& x) { return kHalfTypes.contains(x.dtype()); });
    if (widened || expected[0].size() == 0) return;
    for (size_t i = 0; i < sample.inputs.size(); ++i) {
      const Tensor& input = sample.inputs[i];
      const bool allowed = op.in_place_input == OpDef::kAnyInput || op.in_place_input == static_cast<int>(i);
      if (allowed && input.shape() == expected[0].shape() &&
          element_bits(input.dtype()) == element_bits(expected[0].dtype())) {
        expect_identical(run_in_place(sample, op, i, expected), expected);
      }
    }
  });
}

// Bytes of 0xff are NaNs, which would spread from any uninitialised or outside memory that a kernel reads.
TEST(EveryOp, WritesAllOfItsOutputsAndNothingElse) {
  for_each_sample([](const Sample& sample, const OpDef&) {
    const Tensors expected = run(sample);
    for (const int garbage : {0xff, 0x55}) {
      const auto allocator = std::make_shared<Allocator>(std::make_shared<GuardedMemory>(garbage));
      const Allocator::Scope scope(*allocator);
      const Tensors inputs = copies(sample.inputs);
      expect_identical(run(sample, inputs), expected);
      expect_identical(inputs, sample.inputs);
    }
  });
}

}  // namespace
}  // namespace weft::testing
