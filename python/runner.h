#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "python/arrays.h"
#include "python/maps.h"
#include "runtime/context.h"

namespace weft::python {

/// A Context that takes and gives dictionaries of arrays. It runs without the GIL, and answers Ctrl-C.
class Runner {
 public:
  /// See `warn` for `log`.
  Runner(const std::shared_ptr<const Model>& model, int64_t memory_cap, nb::object log);

  /// With a `cuda_stream`, the run takes its place there, and leaves its outputs on the GPU.
  nb::dict run(nb::handle inputs, nb::handle outputs, std::optional<double> timeout,
               std::optional<intptr_t> cuda_stream);
  /// Binds the inputs, and lets `work` use the Context without the GIL.
  void with_inputs(nb::handle inputs, FunctionRef<void(Context&)> work);
  /// Waits for a run in a stream, and throws its failure.
  void synchronize();
  void link_state(std::string_view output, std::string_view input);
  void cancel() { context_.interrupt().cancel(); }
  /// Fails if another thread is running it.
  Context& idle_context();

 private:
  using Borrowed = std::vector<nb::ndarray<nb::ro>>;

  struct Output {
    nb::str name;
    MapColumns maps;
    bool is_state = false;
    nb::object given;  // The caller's array, during a run.
  };

  /// While it lives, the Context is in use. Afterwards nothing is bound.
  class Use {
   public:
    Use(Runner& runner, double timeout);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    Runner& runner_;
  };

  void bind_inputs(nb::handle inputs, intptr_t cuda_stream);
  void bind_outputs(nb::handle outputs, intptr_t cuda_stream);
  capi::Located kept(std::string_view what, std::string_view name, FunctionRef<BorrowedTensor()> view);
  void place_outputs(bool on_device);
  void without_gil(FunctionRef<void()> work);
  nb::object result(size_t index, intptr_t cuda_stream) const;
  static bool signal_arrived(void* runner);

  std::shared_ptr<const Model> model_;
  nb::object log_;
  // The arrays of a run in a stream, which the GPU may still be using. They outlast the Context, which waits
  // for it.
  Borrowed in_flight_;
  Context context_;
  std::vector<MapColumns> input_maps_;
  std::vector<Output> outputs_;
  std::vector<size_t> bound_inputs_;
  Borrowed borrowed_;
  std::chrono::steady_clock::time_point next_signal_check_;
  std::exception_ptr raised_;
  bool running_ = false;
};

/// Passes each to `log` or, if that is None, issues it as a RuntimeWarning.
void warn(const std::vector<std::string>& messages, nb::handle log);

}  // namespace weft::python
