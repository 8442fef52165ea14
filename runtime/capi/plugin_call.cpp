#include "runtime/capi/plugin_call.h"

#include <exception>
#include <utility>

#include "runtime/capi/boundary.h"

namespace weft::capi {
namespace {

// For sizes that vary, when only ranks are asked. With so many divisors, few shape functions refuse it.
constexpr int64_t kStandInSize = 5040;

const PluginCallbacks& callbacks_of(const OpDef& op) {
  return *static_cast<const PluginCallbacks*>(op.user_data.get());
}

// A weft_call and what its functions need. An exception may not cross the plug-in: it waits for its return.
class Call : weft_call {
 public:
  Call(const OpDef& op, const Attributes& attrs)
      : weft_call{sizeof(weft_call), callbacks_of(op).user_data,
                  nullptr,           nullptr,
                  read_ints,         read_floats,
                  read_string,       give_shape,
                  take_scratch} {
    for (const auto& [name, value] : attrs) {
      const AttrType type = value.type();
      if (value.fed()) throw NotYetKnown();
      if (type == AttrType::kBool) {
        lists_.set(name, Ints{value.as_bool() ? 1 : 0});
      } else {
        lists_.set(name, value.converted_to(type == AttrType::kInt     ? AttrType::kInts
                                            : type == AttrType::kFloat ? AttrType::kFloats
                                                                       : type));
      }
    }
  }

  /// Returns the callback's message.
  const char* invoke(weft_op_callback callback, std::span<const Tensor> input_tensors,
                     std::span<const Tensor> output_tensors) {
    tensors_.clear();
    for (const Tensor& tensor : input_tensors) tensors_.push_back(from_tensor(tensor));
    for (const Tensor& tensor : output_tensors) tensors_.push_back(from_tensor(tensor));
    inputs = tensors_.data();
    outputs = output_tensors.empty() ? nullptr : tensors_.data() + input_tensors.size();
    const char* message = callback(this);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return message;
  }

  ShapeContext* shapes = nullptr;
  KernelContext* kernel = nullptr;

 private:
  static Call& self(const weft_call* call) { return *static_cast<Call*>(const_cast<weft_call*>(call)); }

  static const Attribute* find(const weft_call* call, const char* name, AttrType type) {
    const Attribute* attribute = name != nullptr ? self(call).lists_.find(name) : nullptr;
    return attribute != nullptr && attribute->type() == type ? attribute : nullptr;
  }

  template <class T>
  static const T* hand_over(std::span<const T> values, size_t* count) {
    if (count != nullptr) *count = values.size();
    return values.data();
  }

  static const int64_t* read_ints(const weft_call* call, const char* name, size_t* count) {
    const Attribute* attribute = find(call, name, AttrType::kInts);
    return hand_over(attribute != nullptr ? attribute->as_ints() : std::span<const int64_t>(), count);
  }

  static const double* read_floats(const weft_call* call, const char* name, size_t* count) {
    const Attribute* attribute = find(call, name, AttrType::kFloats);
    return hand_over(attribute != nullptr ? attribute->as_floats() : std::span<const double>(), count);
  }

  static const char* read_string(const weft_call* call, const char* name) {
    const Attribute* attribute = find(call, name, AttrType::kString);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it views a whole std::string
    return attribute != nullptr ? attribute->as_string().data() : nullptr;
  }

  static void give_shape(const weft_call* call, size_t output, int32_t rank, const int64_t* shape) {
    try {
      const ShapeContext* c = self(call).shapes;
      require(c != nullptr, "the plug-in called set_shape from its kernel");
      require(output < c->op().outputs.size(), "the plug-in set the shape of output ", output,
              ", which it did not declare");
      c->set_shape(static_cast<int>(output), to_dims(to_shape(rank, shape)));
    } catch (...) {
      self(call).failure_ = std::current_exception();
    }
  }

  static void* take_scratch(const weft_call* call, size_t bytes) {
    try {
      require(self(call).kernel != nullptr, "the plug-in asked for scratch memory from its shape function");
      return self(call).kernel->scratch<std::byte>(static_cast<int64_t>(bytes));
    } catch (...) {
      self(call).failure_ = std::current_exception();
      return nullptr;
    }
  }

  Attributes lists_;
  std::vector<weft_tensor> tensors_;
  std::exception_ptr failure_;
};

class PluginKernel final : public Kernel {
 public:
  explicit PluginKernel(KernelContext& c) : call_(c.op(), c.attrs()) {}

  void run(KernelContext& c) override {
    call_.kernel = &c;
    const char* message = call_.invoke(callbacks_of(c.op()).kernel, c.inputs(),
                                       {&c.output(), static_cast<size_t>(c.output_count())});
    if (message != nullptr) fail(printable(message));
  }

 private:
  Call call_;
};

}  // namespace

void plugin_shapes(ShapeContext& c) {
  std::vector<Tensor> layouts;
  bool stand_ins = false;
  for (int index = 0; index < c.input_count(); ++index) {
    Shape shape;
    for (const Dim dim : c.shape(index)) shape.push_back(dim.known() ? dim.value() : kStandInSize);
    stand_ins = stand_ins || !all_known(c.shape(index));
    layouts.emplace_back(c.dtype(index), shape, nullptr);
  }
  Call call(c.op(), c.attrs());
  call.shapes = &c;
  const char* message = call.invoke(callbacks_of(c.op()).shape, layouts, {});
  for (int index = 0; index < c.output_count(); ++index) {
    ValueType& output = c.output(index);
    if (stand_ins) {
      const bool ranked = message == nullptr && output.ranked;
      output = ranked ? ValueType(output.dtype, Dims::filled(output.rank(), Dim::unknown()))
                      : ValueType(output.dtype);
    } else if (message != nullptr) {
      fail(printable(message));
    } else if (!output.ranked) {
      fail("the plug-in's shape function did not set the shape of output ", index);
    }
  }
}

std::unique_ptr<Kernel> make_plugin_kernel(KernelContext& c) { return std::make_unique<PluginKernel>(c); }

}  // namespace weft::capi
