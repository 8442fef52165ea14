#include "runtime/capi/background_run.h"
#include "runtime/capi/boundary.h"
#include "runtime/capi/dlpack.h"
#include "runtime/capi/handles.h"
#include "runtime/device/fork.h"

struct weft_context {
  explicit weft_context(const weft_model& model)
      : context(model.model), log(model.log), linked(model.outputs.size()) {}
  weft_context(const weft_context&) = delete;
  weft_context& operator=(const weft_context&) = delete;

  ~weft_context() {
    context.interrupt().cancel();
    abandon_inherited_thread();
  }

  // In a forked child the parent's thread does not exist, and can be neither joined nor destroyed.
  void abandon_inherited_thread() {
    if (background_generation != weft::process_generation()) [[maybe_unused]]
      const auto* inherited = background.release();
  }

  weft::Context context;
  weft::capi::Log log;
  std::vector<bool> linked;  // By output.
  bool in_flight = false;
  uint32_t background_generation = 0;
  std::unique_ptr<weft::capi::BackgroundRun> background;
};

namespace weft::capi {
namespace {

// Runs `work` on a context that no asynchronous run is using.
template <class Work>
weft_status when_idle(weft_context* handle, const Work& work) {
  return guarded([&] {
    require(!non_null(handle, "context")->in_flight, "a run is in flight; expected weft_context_wait first");
    work(handle->context);
  });
}

Tensor named_tensor(std::string_view what, const char* name, const weft_tensor& tensor) {
  return with_context([&] { return str(what, ' ', quote(name)); }, [&] { return to_tensor(tensor); });
}

// Threads would race on the elements of an output that lie at one address.
void check_no_broadcast(const char* name, const Tensor& tensor) {
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.stride(axis) != 0 || tensor.dim(axis) < 2) continue;
    fail("output ", quote(name), " has the stride 0 on axis ", axis,
         "; expected an address for each element");
  }
}

}  // namespace
}  // namespace weft::capi

using namespace weft;
using namespace weft::capi;

weft_status weft_context_create(const weft_model* model, weft_context** context) {
  return guarded([&] {
    *non_null(context, "context") = nullptr;
    auto handle = std::make_unique<weft_context>(*non_null(model, "model"));
    if (model->memory_cap > 0) handle->context.allocator().set_cap(model->memory_cap);
    *context = handle.release();
  });
}

void weft_context_free(weft_context* context) { delete context; }

weft_status weft_context_bind_input(weft_context* context, const char* name, const weft_tensor* tensor) {
  return when_idle(context, [&](Context& c) {
    const size_t index = c.model().input_index(non_null(name, "name"));
    if (tensor == nullptr) return c.clear_input(index);
    c.set_input(index, named_tensor("input", name, *tensor));
    context->log.write(c.take_warnings());
  });
}

weft_status weft_context_bind_output(weft_context* context, const char* name, const weft_tensor* tensor) {
  return when_idle(context, [&](Context& c) {
    const size_t index = c.model().output_index(non_null(name, "name"));
    const Tensor memory = tensor != nullptr ? named_tensor("output", name, *tensor) : Tensor();
    check_no_broadcast(name, memory);
    c.bind_output(index, memory);
  });
}

weft_status weft_context_run(weft_context* context) {
  return when_idle(context, [](Context& c) {
    c.interrupt().clear();
    c.run();
  });
}

weft_status weft_context_run_async(weft_context* context, void* cuda_stream) {
  return when_idle(context, [&](Context& c) {
    require(cuda_stream == nullptr, "a CUDA stream was given, but the model runs on the CPU");
    if (context->background_generation != process_generation()) {
      context->abandon_inherited_thread();
      context->background = std::make_unique<BackgroundRun>(c);
      context->background_generation = process_generation();
    }
    c.interrupt().clear();
    context->background->start();
    context->in_flight = true;
  });
}

weft_status weft_context_wait(weft_context* context) {
  return guarded([&] {
    require(non_null(context, "context")->in_flight,
            "no run is in flight; expected weft_context_run_async first");
    require(context->background_generation == process_generation(),
            "the run in flight belongs to the parent process");
    context->in_flight = false;
    context->background->wait();
  });
}

weft_status weft_context_cancel(weft_context* context) {
  return guarded([&] { non_null(context, "context")->context.interrupt().cancel(); });
}

weft_status weft_context_set_timeout(weft_context* context, double seconds) {
  return when_idle(context, [&](Context& c) { c.interrupt().set_timeout(seconds); });
}

weft_status weft_context_output(weft_context* context, const char* name, weft_tensor* tensor) {
  return when_idle(context, [&](const Context& c) {
    const Tensor& output = c.output(non_null(name, "name"));
    *non_null(tensor, "tensor") =
        with_context([&] { return str("output ", quote(name)); }, [&] { return from_tensor(output); });
  });
}

weft_status weft_context_bind_dlpack(weft_context* context, const char* name,
                                     DLManagedTensorVersioned* tensor) {
  Tensor input;
  const weft_status taken = guarded([&] { input = from_dlpack(tensor); });
  if (taken != WEFT_OK) return taken;
  return when_idle(context, [&](Context& c) {
    c.set_input(non_null(name, "name"), input);
    context->log.write(c.take_warnings());
  });
}

weft_status weft_context_output_dlpack(weft_context* context, const char* name,
                                       DLManagedTensorVersioned** tensor) {
  return when_idle(context, [&](const Context& c) {
    *non_null(tensor, "tensor") = nullptr;
    const size_t index = c.model().output_index(non_null(name, "name"));
    const Tensor& output = c.output(index);
    if (!output.owner())
      fail("output ", quote(name), " is bound to your own memory, which Weft cannot hand over");
    *tensor = to_dlpack(output, context->linked[index]);  // State is read by the next run.
  });
}

weft_status weft_context_link_state(weft_context* context, const char* output, const char* input) {
  return when_idle(context, [&](Context& c) {
    const size_t index = c.model().output_index(non_null(output, "output"));
    c.link_state(index, c.model().input_index(non_null(input, "input")));
    context->linked[index] = true;
  });
}

weft_status weft_context_reset_state(weft_context* context) {
  return when_idle(context, [](Context& c) { c.reset_state(); });
}

weft_status weft_context_set_seed(weft_context* context, uint64_t seed) {
  return when_idle(context, [&](Context& c) { c.set_seed(seed); });
}

weft_status weft_context_set_memory_cap(weft_context* context, int64_t bytes) {
  return when_idle(context, [&](Context& c) {
    require(bytes >= 0, "the memory cap is ", bytes, "; expected a number of bytes, or 0 for none");
    c.allocator().set_cap(bytes > 0 ? bytes : INT64_MAX / 4);
  });
}

weft_status weft_context_memory(weft_context* context, int64_t* in_use, int64_t* peak) {
  return when_idle(context, [&](Context& c) {
    if (in_use != nullptr) *in_use = c.allocator().bytes_in_use();
    if (peak != nullptr) *peak = c.allocator().peak_bytes();
  });
}

weft_status weft_context_trim(weft_context* context) {
  return when_idle(context, [](Context& c) { c.trim(); });
}
