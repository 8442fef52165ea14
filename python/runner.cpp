#include "python/runner.h"

#include <nanobind/stl/string_view.h>

#include <utility>

#include "python/device_array.h"

namespace weft::python {
namespace {

// Taking the GIL can cost a whole switch interval, so a run does it seldom.
constexpr std::chrono::milliseconds kSignalInterval{100};

}  // namespace

void warn(const std::vector<std::string>& messages) {
  for (const std::string& message : messages) {
    if (PyErr_WarnEx(PyExc_RuntimeWarning, message.c_str(), 1) < 0) throw nb::python_error();
  }
}

Runner::Runner(const std::shared_ptr<const Model>& model, int64_t memory_cap)
    : model_(model), context_(model), is_state_(model->graph().outputs.size()) {
  for (const GraphOutput& output : model->graph().caller_outputs())
    output_names_.push_back(to_python(output.name));
  if (memory_cap > 0) context_.allocator().set_cap(memory_cap);
  context_.interrupt().set_poll(signal_arrived, this);
}

Context& Runner::idle_context() {
  require(!running_, "this context is running on another thread; expected one context for each thread");
  return context_;
}

void Runner::link_state(std::string_view output, std::string_view input) {
  const size_t index = context_.model().output_index(output);
  idle_context().link_state(index, context_.model().input_index(input));
  is_state_[index] = true;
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

void Runner::bind(nb::handle name, nb::handle value, intptr_t cuda_stream) {
  if (!nb::isinstance<nb::str>(name)) throw nb::type_error("the names of inputs must be strings");
  const auto text = nb::cast<std::string_view>(name);
  const size_t index = context_.model().input_index(text);
  const auto view = [&] {
    BorrowedTensor given = borrow(value, context_.model().input_type(index), cuda_stream);
    capi::check_reachable(given.view, context_.model());
    return given;
  };
  BorrowedTensor borrowed = with_context([&] { return str("input ", quote(text)); }, view);
  borrowed_.emplace_back(index, std::move(borrowed.array));
  context_.set_input(index, borrowed.view.tensor, borrowed.view.memory);
}

// State stays on the GPU, and is copied only if somebody looks at it.
void Runner::place_outputs(bool on_device) {
  for (size_t i = 0; i < output_names_.size(); ++i) {
    const bool stays =
        model_->output_type(i).plain() && (on_device || (is_state_[i] && context_.is_made_on_gpu(i)));
    const Memory memory = stays ? Memory::kDevice : Memory::kHost;
    if (context_.output_memory(i) != memory) context_.leave_output_in(i, memory);
  }
}

void Runner::synchronize() {
  const auto inputs = std::exchange(in_flight_, {});
  if (model_->gpu() == nullptr) return;
  const nb::gil_scoped_release released;
  context_.synchronize();
}

void Runner::unbind() {
  for (const auto& [index, array] : borrowed_) context_.clear_input(index);
  borrowed_.clear();
  running_ = false;
}

void Runner::run_without_gil(std::optional<intptr_t> cuda_stream) {
  next_signal_check_ = std::chrono::steady_clock::now() + kSignalInterval;
  try {
    const nb::gil_scoped_release released;
    if (cuda_stream) return context_.run_on(as_stream(*cuda_stream));
    if (context_.binds_device_memory()) context_.follow(as_stream(kDefaultStream));
    context_.run();
  } catch (const Error&) {
    if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
    throw;
  }
}

nb::dict Runner::run(nb::handle inputs, std::optional<double> timeout, std::optional<intptr_t> cuda_stream) {
  idle_context().interrupt().set_timeout(timeout.value_or(0));
  require(!cuda_stream || model_->gpu() != nullptr,
          "a CUDA stream was given, but the model runs on the CPU alone");
  require(cuda_stream.value_or(0) >= 0, "the CUDA stream is ", cuda_stream.value_or(0),
          "; expected its address, or 0 for the default one");
  if (cuda_stream == 0) cuda_stream = kDefaultStream;
  const intptr_t inputs_stream = cuda_stream.value_or(kDefaultStream);
  context_.interrupt().clear();
  running_ = true;
  const auto finish = [](Runner* self) { self->unbind(); };
  const std::unique_ptr<Runner, decltype(finish)> guard(this, finish);
  synchronize();
  if (model_->gpu() != nullptr) place_outputs(cuda_stream.has_value());
  if (nb::isinstance<nb::dict>(inputs)) {
    for (const auto [name, value] : nb::borrow<nb::dict>(inputs)) bind(name, value, inputs_stream);
  } else if (!inputs.is_none()) {
    if (!nb::hasattr(inputs, "items")) throw nb::type_error("expected a mapping from input names to arrays");
    for (const nb::handle item : inputs.attr("items")()) bind(item[0], item[1], inputs_stream);
  }
  warn(context_.take_warnings());
  run_without_gil(cuda_stream);
  if (cuda_stream) in_flight_ = borrowed_;
  warn(context_.take_warnings());
  nb::dict outputs;
  for (size_t i = 0; i < output_names_.size(); ++i) {
    const Tensor& output = context_.strided_output(i);
    outputs[output_names_[i]] = context_.output_memory(i) == Memory::kDevice
                                    ? nb::cast(DeviceArray(output, model_, inputs_stream))
                                    : to_python(output, !is_state_[i]);
  }
  return outputs;
}

}  // namespace weft::python
