#include "python/runner.h"

#include <nanobind/stl/string_view.h>

#include <utility>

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
    : context_(model), is_state_(model->graph().outputs.size()) {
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

void Runner::bind(nb::handle name, nb::handle value) {
  if (!nb::isinstance<nb::str>(name)) throw nb::type_error("the names of inputs must be strings");
  const auto text = nb::cast<std::string_view>(name);
  const size_t index = context_.model().input_index(text);
  const auto view = [&] {
    BorrowedTensor given = borrow(value, context_.model().input_type(index));
    capi::check_reachable(given.view, context_.model());
    return given;
  };
  BorrowedTensor borrowed = with_context([&] { return str("input ", quote(text)); }, view);
  borrowed_.emplace_back(index, std::move(borrowed.array));
  context_.set_input(index, borrowed.view.tensor, borrowed.view.memory);
  // A DLPack producer that is told of no stream orders its work before CUDA's default one.
  if (borrowed.view.memory == Memory::kDevice) context_.follow(nullptr);
}

void Runner::unbind() {
  for (const auto& [index, array] : borrowed_) context_.clear_input(index);
  borrowed_.clear();
  running_ = false;
}

void Runner::run_without_gil() {
  next_signal_check_ = std::chrono::steady_clock::now() + kSignalInterval;
  try {
    const nb::gil_scoped_release released;
    context_.run();
  } catch (const Error&) {
    if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
    throw;
  }
}

nb::dict Runner::run(nb::handle inputs, double timeout) {
  idle_context().interrupt().set_timeout(timeout);
  context_.interrupt().clear();
  running_ = true;
  const auto finish = [](Runner* self) { self->unbind(); };
  const std::unique_ptr<Runner, decltype(finish)> guard(this, finish);
  if (nb::isinstance<nb::dict>(inputs)) {
    for (const auto [name, value] : nb::borrow<nb::dict>(inputs)) bind(name, value);
  } else if (!inputs.is_none()) {
    if (!nb::hasattr(inputs, "items")) throw nb::type_error("expected a mapping from input names to arrays");
    for (const nb::handle item : inputs.attr("items")()) bind(item[0], item[1]);
  }
  warn(context_.take_warnings());
  run_without_gil();
  warn(context_.take_warnings());
  nb::dict outputs;
  for (size_t i = 0; i < output_names_.size(); ++i) {
    outputs[output_names_[i]] = to_python(context_.strided_output(i), !is_state_[i]);
  }
  return outputs;
}

}  // namespace weft::python
