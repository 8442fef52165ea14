#include <deque>
#include <span>
#include <thread>

#include "stand_in/maps.h"
#include "stand_in/session.h"
#include "stand_in/table.h"

/// As much of it as its owner needs.
struct DLManagedTensorVersioned {
  std::array<uint32_t, 2> version;
  void* manager;
  void (*deleter)(DLManagedTensorVersioned*);
};

namespace weft::ort {
namespace {

/// An output that is handed over is allocated again in the next run. Up to this size, a copy is quicker.
constexpr size_t kLargestCopiedBytes = 1 << 16;

struct NamedValue {
  std::string name;
  std::optional<Value> value;
  bool is_given = false;  ///< Whether it is the caller's own memory, as every input is.
  int gpu = kNoGpu;       ///< Where an output is to be left.
};

struct Binding {
  std::vector<NamedValue> inputs;
  std::vector<NamedValue> outputs;
};

void bind(std::vector<NamedValue>& all, NamedValue named) {
  const auto found = std::ranges::find(all, named.name, &NamedValue::name);
  (found != all.end() ? *found : all.emplace_back()) = std::move(named);
}

weft_tensor view_of(const Value& value) {
  const int gpu = value.memory.gpu();
  if (value.type.kind != Kind::kTensor) fail_as_missing("Running on a sequence");
  return {value.data,
          value.type.dtype,
          static_cast<int32_t>(value.type.shape.size()),
          value.type.shape.data(),
          nullptr,
          gpu == kNoGpu ? WEFT_DEVICE_CPU : WEFT_DEVICE_CUDA,
          std::max(gpu, 0)};
}

/// One run, on a context that it leaves with nothing bound.
class Run {
 public:
  Run(SharedModel& model, const RunOptions* options, Binding& binding)
      : model_(model), options_(options), binding_(binding), context_(model.take_context()) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  // A name that could not be bound cannot be unbound either.
  ~Run() {
    for (const NamedValue& input : binding_.inputs)
      weft_context_bind_input(context_.get(), input.name.c_str(), nullptr);
    for (const NamedValue& output : binding_.outputs) {
      if (output.is_given || output.gpu != kNoGpu)
        weft_context_place_output(context_.get(), output.name.c_str(), WEFT_DEVICE_CPU);
    }
    if (options_ != nullptr) {
      const std::scoped_lock lock(options_->mutex);
      options_->running.erase(context_.get());
    }
    model_.give_back(std::move(context_));
  }

  void complete() {
    require(!binding_.outputs.empty(), "no output is asked for; expected at least one");
    for (const NamedValue& input : binding_.inputs)
      bind_input(input.name.c_str(), input.value.value());  // NOLINT(bugprone-unchecked-optional-access)
    for (NamedValue& output : binding_.outputs) bind_output(output);
    check_terminate();
    const weft_status status = weft_context_run(context_.get());
    check_terminate();
    check(status);
    for (NamedValue& output : binding_.outputs) {
      if (!output.is_given) output.value = result(output.name.c_str());
    }
  }

 private:
  void check_terminate() const {
    if (options_ == nullptr) return;
    const std::scoped_lock lock(options_->mutex);
    if (options_->terminate) throw Status(Code::kFail, "Exiting due to terminate flag being set to true.");
    options_->running.insert(context_.get());
  }

  void bind_input(const char* name, const Value& given) {
    const weft_value_info* info = model_.find_input(name);
    const bool is_map = info != nullptr && info->map_keys != nullptr && given.type.kind != Kind::kTensor;
    const Value& value = is_map ? matrices_.emplace_back(to_matrix(given, *info)) : given;
    weft_tensor tensor = view_of(value);
    // ONNX Runtime does not check the rank of a scalar, and programs rely on that.
    if (info != nullptr && info->rank == 0 && element_count(value.type.shape) == 1) tensor.rank = 0;
    if (tensor.dtype == WEFT_STRING) {
      std::vector<const char*>& pointers = strings_.emplace_back();
      for (const std::string& text : value.texts()) pointers.push_back(text.c_str());
      tensor.data = static_cast<void*>(pointers.data());
    }
    check(weft_context_bind_input(context_.get(), name, &tensor));
  }

  void bind_output(NamedValue& output) {
    const weft_value_info& info = model_.output(output.name);
    if (info.sequence != 0) fail_as_missing("An output that is a sequence");
    if (!output.is_given) output.value.reset();  // So that its memory can be used again.
    if (output.value) {
      if (info.dtype == WEFT_STRING || info.map_keys != nullptr)
        fail_as_missing("Writing strings or maps to a given value");
      const weft_tensor tensor = view_of(*output.value);
      check(weft_context_bind_output(context_.get(), info.name, &tensor));
    } else if (output.gpu != kNoGpu) {
      check(weft_context_place_output(context_.get(), info.name, WEFT_DEVICE_CUDA));
    }
  }

  Value result(const char* name) const {
    weft_tensor tensor{};
    check(weft_context_output(context_.get(), name, &tensor));
    if (const weft_tensor* keys = model_.output(name).map_keys) return to_maps(Value::copy_of(tensor), *keys);
    const bool on_gpu = tensor.device_type == WEFT_DEVICE_CUDA;
    Value value{{.dtype = tensor.dtype, .shape = {tensor.shape, tensor.shape + tensor.rank}},
                tensor.data,
                MemoryInfo::of(on_gpu ? tensor.device_index : kNoGpu)};
    const bool suits_dlpack = tensor.dtype != WEFT_STRING && weft_dtype_bits(tensor.dtype) >= 8;
    if (!on_gpu && (!suits_dlpack || value.byte_size() <= kLargestCopiedBytes)) return Value::copy_of(tensor);
    DLManagedTensorVersioned* exported = nullptr;
    check(weft_context_output_dlpack(context_.get(), name, &exported));
    value.owner.reset(exported, exported->deleter);
    return value;
  }

  SharedModel& model_;
  const RunOptions* options_;
  Binding& binding_;
  ContextHandle context_;
  // What the inputs point to.
  std::deque<Value> matrices_;
  std::deque<std::vector<const char*>> strings_;
};

using Names = const char* const*;

Binding binding_of(Names input_names, const Value* const* inputs, size_t input_count, Names output_names,
                   size_t output_count, Value* const* outputs) {
  Binding binding;
  for (size_t i = 0; i < input_count; ++i)
    binding.inputs.push_back({non_null(non_null(input_names)[i]), *non_null(non_null(inputs)[i]), true});
  for (size_t i = 0; i < output_count; ++i) {
    const Value* given = non_null(outputs)[i];
    binding.outputs.push_back({non_null(non_null(output_names)[i]),
                               given != nullptr ? std::optional(*given) : std::nullopt, given != nullptr});
  }
  return binding;
}

void run_into(SharedModel& model, const RunOptions* options, Binding binding, Value** outputs) {
  Run(model, options, binding).complete();
  for (NamedValue& output : binding.outputs) {
    if (!output.is_given && output.value) *outputs = new Value(std::move(*output.value));
    ++outputs;
  }
}

void add_binding_entries(Table& table) {
  table.add("CreateIoBinding", [](const Session& /*session*/, Binding*& out) { out = new Binding; });
  table.add_release<Binding>("ReleaseIoBinding");
  table.add("BindInput", [](Binding& binding, std::string_view name, const Value& value) {
    bind(binding.inputs, {std::string(name), value, true});
  });
  table.add("BindOutput", [](Binding& binding, std::string_view name, const Value& value) {
    bind(binding.outputs, {std::string(name), value, true});
  });
  table.add("BindOutputToDevice", [](Binding& binding, std::string_view name, const MemoryInfo& memory) {
    bind(binding.outputs, {.name = std::string(name), .gpu = memory.gpu()});
  });
  table.add("RunWithBinding", [](const Session& session, const RunOptions* options, Binding& binding) {
    Run(*session, options, binding).complete();
  });
  table.add("GetBoundOutputNames",
            [](const Binding& binding, Allocator& allocator, char*& names, size_t*& lengths, size_t& count) {
              std::string all;
              for (const NamedValue& output : binding.outputs) all += output.name;
              count = binding.outputs.size();
              names = count == 0 ? nullptr : allocator.copy_of(all);
              lengths = count == 0 ? nullptr : static_cast<size_t*>(allocator.take(count * sizeof(size_t)));
              std::ranges::transform(binding.outputs, lengths,
                                     [](const NamedValue& output) { return output.name.size(); });
            });
  table.add("GetBoundOutputValues",
            [](const Binding& binding, Allocator& allocator, Value**& values, size_t& count) {
              count = binding.outputs.size();
              values = count == 0 ? nullptr : static_cast<Value**>(allocator.take(count * sizeof(Value*)));
              std::ranges::transform(binding.outputs, values, [](const NamedValue& output) {
                return new Value(output.value.value_or(Value{Type::holding(Kind::kOptional, {})}));
              });
            });
  table.add_plain("ClearBoundInputs", [](Binding* binding) { binding->inputs.clear(); });
  table.add_plain("ClearBoundOutputs", [](Binding* binding) { binding->outputs.clear(); });
  // A run is complete when it returns.
  table.add_hints({"SynchronizeBoundOutputs"});
  table.add("SynchronizeBoundInputs", [](const Binding& binding) {
    for (const NamedValue& input : binding.inputs) {
      if (input.value && input.value->memory.gpu() != kNoGpu)
        fail_as_missing("SynchronizeBoundInputs for a GPU");
    }
  });
}

}  // namespace

void add_run_entries(Table& table) {
  table.add("Run", [](const Session& session, const RunOptions* options, Names input_names,
                      const Value* const* inputs, size_t input_count, Names output_names, size_t output_count,
                      Value** outputs) {
    run_into(*session, options,
             binding_of(input_names, inputs, input_count, output_names, output_count, outputs), outputs);
  });
  table.add("RunAsync",
            [](const Session& session, const RunOptions* options, Names input_names,
               const Value* const* inputs, size_t input_count, Names output_names, size_t output_count,
               Value** outputs, void (*callback)(void*, Value**, size_t, Status*), void* user_data) {
              non_null(callback);
              std::thread([=, binding = binding_of(input_names, inputs, input_count, output_names,
                                                   output_count, outputs)]() mutable {
                Status* status = nullptr;
                try {
                  run_into(*session, options, std::move(binding), outputs);
                } catch (...) {
                  status = status_of_current_exception();
                }
                callback(user_data, outputs, status == nullptr ? output_count : 0, status);
              }).detach();
            });
  add_binding_entries(table);
}

}  // namespace weft::ort
