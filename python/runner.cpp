#include "python/runner.h"

#include <nanobind/stl/string_view.h>

#include <utility>

#include "python/device_array.h"

namespace weft::python {
namespace {

// Taking the GIL can cost a whole switch interval, so a run does it seldom.
constexpr std::chrono::milliseconds kSignalInterval{100};

void for_each_array(nb::handle arrays, FunctionRef<void(std::string_view, nb::handle)> visit) {
  const auto named = [&](nb::handle name, nb::handle value) {
    if (!nb::isinstance<nb::str>(name))
      throw nb::type_error("the names of inputs and outputs must be strings");
    visit(nb::cast<std::string_view>(name), value);
  };
  if (nb::isinstance<nb::dict>(arrays)) {
    for (const auto [name, value] : nb::borrow<nb::dict>(arrays)) named(name, value);
  } else if (!arrays.is_none()) {
    if (!nb::hasattr(arrays, "items")) throw nb::type_error("expected a mapping from names to arrays");
    for (const nb::handle item : arrays.attr("items")()) named(item[0], item[1]);
  }
}

}  // namespace

void warn(const std::vector<std::string>& messages, nb::handle log) {
  for (const std::string& message : messages) {
    if (!log.is_none()) {
      log(to_python(message));
    } else if (PyErr_WarnEx(PyExc_RuntimeWarning, message.c_str(), 1) < 0) {
      throw nb::python_error();
    }
  }
}

Runner::Runner(const std::shared_ptr<const Model>& model, int64_t memory_cap, nb::object log)
    : model_(model), log_(std::move(log)), context_(model) {
  for (const GraphInput& input : model->graph().caller_inputs()) input_maps_.emplace_back(*model, input.name);
  for (const GraphOutput& output : model->graph().caller_outputs())
    outputs_.push_back({to_python(output.name), MapColumns(*model, output.name)});
  if (memory_cap > 0) context_.allocator().set_cap(memory_cap);
  context_.interrupt().set_poll(signal_arrived, this);
}

Runner::Use::Use(Runner& runner, double timeout) : runner_(runner) {
  runner.idle_context().interrupt().set_timeout(timeout);
  runner.context_.interrupt().clear();
  runner.running_ = true;
}

Runner::Use::~Use() {
  for (const size_t index : runner_.bound_inputs_) runner_.context_.clear_input(index);
  for (size_t index = 0; index < runner_.outputs_.size(); ++index) {
    if (std::exchange(runner_.outputs_[index].given, {}).is_valid()) runner_.context_.bind_output(index, {});
  }
  runner_.bound_inputs_.clear();
  runner_.borrowed_.clear();
  runner_.running_ = false;
}

Context& Runner::idle_context() {
  require(!running_, "this context is running on another thread; expected one context for each thread");
  return context_;
}

void Runner::link_state(std::string_view output, std::string_view input) {
  const size_t index = context_.model().output_index(output);
  idle_context().link_state(index, context_.model().input_index(input));
  outputs_[index].is_state = true;
}

bool Runner::signal_arrived(void* runner) {
  Runner& self = *static_cast<Runner*>(runner);
  const auto now = std::chrono::steady_clock::now();
  if (now < self.next_signal_check_) return false;
  self.next_signal_check_ = now + kSignalInterval;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() == 0) return false;
  self.raised_ = std::make_exception_ptr(nb::python_error());
  return true;
}

capi::Located Runner::kept(std::string_view what, std::string_view name, FunctionRef<BorrowedTensor()> view) {
  return with_context([&] { return str(what, ' ', quote(name)); },
                      [&] {
                        try {
                          BorrowedTensor given = view();
                          capi::check_reachable(given.view, *model_);
                          borrowed_.push_back(std::move(given.array));
                          return given.view;
                        } catch (const nb::python_error& error) {
                          if (!error.matches(nb::module_::import_("weft").attr("ArgumentError"))) throw;
                          fail(printable(nb::str(error.value()).c_str()));
                        }
                      });
}

void Runner::bind_inputs(nb::handle inputs, intptr_t cuda_stream) {
  for_each_array(inputs, [&](std::string_view name, nb::handle value) {
    const size_t index = model_->input_index(name);
    const ValueType& type = model_->input_type(index);
    const MapColumns& maps = input_maps_[index];
    const capi::Located view = kept("input", name, [&] {
      return borrow(maps ? maps.to_matrix(value, type.dtype) : nb::borrow(value), type, cuda_stream);
    });
    bound_inputs_.push_back(index);
    context_.set_input(index, view.tensor, view.memory);
  });
}

void Runner::bind_outputs(nb::handle outputs, intptr_t cuda_stream) {
  for_each_array(outputs, [&](std::string_view name, nb::handle value) {
    const size_t index = model_->output_index(name);
    const capi::Located view = kept("output", name, [&] { return borrow_writable(value, cuda_stream); });
    outputs_[index].given = nb::borrow(value);
    context_.bind_output(index, view.tensor, view.memory);
  });
}

// State stays on the GPU, and is copied only if somebody looks at it.
void Runner::place_outputs(bool on_device) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const bool stays = model_->output_type(i).plain() && model_->output_type(i).dtype != DType::kString &&
                       !outputs_[i].maps &&
                       (on_device || (outputs_[i].is_state && context_.is_made_on_gpu(i)));
    const Memory memory = stays ? Memory::kDevice : Memory::kHost;
    if (context_.output_memory(i) != memory) context_.leave_output_in(i, memory);
  }
}

void Runner::synchronize() {
  const Borrowed arrays = std::exchange(in_flight_, {});
  if (model_->gpu() == nullptr) return;
  const nb::gil_scoped_release released;
  context_.synchronize();
}

void Runner::without_gil(FunctionRef<void()> work) {
  warn(context_.take_warnings(), log_);
  next_signal_check_ = std::chrono::steady_clock::now() + kSignalInterval;
  try {
    const nb::gil_scoped_release released;
    work();
  } catch (const Error&) {
    if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
    throw;
  }
  warn(context_.take_warnings(), log_);
}

void Runner::with_inputs(nb::handle inputs, FunctionRef<void(Context&)> work) {
  const Use use(*this, 0);
  synchronize();
  bind_inputs(inputs, kDefaultStream);
  without_gil([&] {
    if (context_.binds_device_memory()) context_.follow(as_pointer(kDefaultStream));
    work(context_);
  });
}

nb::object Runner::result(size_t index, intptr_t cuda_stream) const {
  const Output& output = outputs_[index];
  if (output.given.is_valid()) return output.given;
  const Tensor& tensor = context_.strided_output(index);
  if (context_.output_memory(index) == Memory::kDevice)
    return nb::cast(DeviceArray(tensor, model_, cuda_stream));
  return output.maps ? output.maps.to_maps(tensor) : to_python(tensor, !output.is_state);
}

nb::dict Runner::run(nb::handle inputs, nb::handle outputs, std::optional<double> timeout,
                     std::optional<intptr_t> cuda_stream) {
  require(!cuda_stream || model_->gpu() != nullptr,
          "a CUDA stream was given, but the model runs on the CPU alone");
  require(cuda_stream.value_or(0) >= 0, "the CUDA stream is ", cuda_stream.value_or(0),
          "; expected its address, or 0 for the default one");
  if (cuda_stream == 0) cuda_stream = kDefaultStream;
  const intptr_t arrays_stream = cuda_stream.value_or(kDefaultStream);
  const Use use(*this, timeout.value_or(0));
  synchronize();
  if (model_->gpu() != nullptr) place_outputs(cuda_stream.has_value());
  bind_inputs(inputs, arrays_stream);
  bind_outputs(outputs, arrays_stream);
  if (cuda_stream) in_flight_ = borrowed_;
  without_gil([&] {
    if (cuda_stream) {
      context_.run_on(as_pointer(*cuda_stream));
      return;
    }
    if (context_.binds_device_memory()) context_.follow(as_pointer(kDefaultStream));
    context_.run();
  });
  nb::dict results;
  for (size_t i = 0; i < outputs_.size(); ++i) results[outputs_[i].name] = result(i, arrays_stream);
  return results;
}

}  // namespace weft::python
