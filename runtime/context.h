#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ops/core/tensor/allocator.h"
#include "runtime/device/memory.h"
#include "runtime/execute/interrupt.h"
#include "runtime/execute/observer.h"
#include "runtime/model.h"

namespace weft {

class Frame;
class Workspace;
struct Plan;

/// One caller's use of a Model: its bindings, memory, plans and state. For one thread at a time, but for
/// interrupt().cancel(). A run with shapes that it has seen allocates nothing, unless the graph has dynamic
/// nodes. After a failed run it is still usable, and its state is what it was before.
class Context {
 public:
  explicit Context(std::shared_ptr<const Model> model);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  const Model& model() const { return *model_; }

  /// Binds an input of any strides, without copying it, until it is bound again. It may lie in an output of
  /// the last run, which then stays as it is.
  void set_input(size_t index, const Tensor& tensor, Memory memory = Memory::kHost);
  void set_input(std::string_view name, const Tensor& tensor, Memory memory = Memory::kHost) {
    set_input(model_->input_index(name), tensor, memory);
  }
  /// Leaves an input unbound, or at its default.
  void clear_input(size_t index);
  /// Has runs write an output to the caller's memory, of any strides. An undefined tensor undoes that. It may
  /// overlap inputs, but no other output.
  void bind_output(size_t index, const Tensor& tensor, Memory memory = Memory::kHost);
  /// Says where output() is to give an output that is not bound. At first that is the host.
  void leave_output_in(size_t index, Memory memory);
  Memory output_memory(size_t index) const;

  /// After each run, the output becomes the input. Until then the input is what set_input gave it, or else
  /// zeros. State that the GPU computes stays there, and is copied only if output() asks for it. State that
  /// is its last value with more joined on, such as a KV cache, is appended to in place.
  void link_state(size_t output, size_t input);
  /// Returns every linked input to that first value. State that the graph declares is linked from the start.
  void reset_state();
  /// The state and the places of the random sequences, as bytes that any Context of the model can restore.
  std::string save_state();
  /// A failure changes nothing.
  void restore_state(std::string_view bytes);

  /// Rehearses runs on the bound inputs, and then resets the state and the random sequences. Later runs with
  /// such bindings allocate nothing; if the graph rules that out, a warning says why.
  void prepare();

  /// Inputs in device memory must be ready. Outputs are, on return.
  void run();
  /// Holds later runs until `cuda_stream`, a cudaStream_t, has done what it has been given so far.
  void follow(void* cuda_stream);
  /// Runs after what `cuda_stream` has been given so far, and before what it is given next.
  /// If no output has to reach the host, this returns while the GPU is at work; a failure there is then
  /// thrown by synchronize() or the next run, and leaves the state undefined.
  void run_on(void* cuda_stream);
  void synchronize();

  /// A dense tensor, unless it is bound. It shares ownership, so a copy of the handle stays valid and
  /// unchanged through later runs; those reuse its memory only once no copy is left.
  const Tensor& output(size_t index) const;
  const Tensor& output(std::string_view name) const { return output(model_->output_index(name)); }
  /// The same, but state that grows is given where it lies, with gaps, instead of being copied. Later runs
  /// may write to it, if its op overwrites (see Growth).
  const Tensor& strided_output(size_t index) const;
  /// Whether the GPU computes this output.
  bool is_made_on_gpu(size_t index) const;

  /// Starts the sequences of random ops again, from this seed.
  void set_seed(uint64_t seed);
  Interrupt& interrupt();
  /// Null for none.
  void set_observer(RunObserver* observer);
  /// Serves all of this Context's memory: cap it and query it there.
  Allocator& allocator() { return *allocator_; }
  /// The same for its memory on the GPU, or null if the model uses none.
  Allocator* device_allocator();
  /// Gives back all memory but that of state. Outputs are gone, and the next run plans again.
  void trim();
  /// The warnings since the last call.
  std::vector<std::string> take_warnings();
  /// How many CUDA Graphs have been captured, and how often one has been replayed.
  struct GraphCounts {
    int64_t captures = 0;
    int64_t replays = 0;
  };
  GraphCounts cuda_graph_counts() const;
  /// Whether an input or an output is bound to, or left in, device memory.
  bool binds_device_memory() const;

  /// The latest plan of each stage that has one. The first stage is planned now, for the bound inputs.
  std::vector<const Plan*> plans();

 private:
  static constexpr size_t kNotLinked = SIZE_MAX;

  struct Input {
    Tensor bound;
    Memory bound_memory = Memory::kHost;
    bool pinned = false;
    size_t fed_by = kNotLinked;
    Tensor carried;  // From the last run, if linked.
    Memory carried_memory = Memory::kHost;
    // Kept so that the runs after a reset or a restore neither allocate nor free.
    Tensor zeros;
    Tensor restored;
    std::shared_ptr<const Storage> lender;  // If `bound` lies in an earlier output.
    int guessed_axis = -1;  // One that the first state leaves empty for want of a size, unless it is a cache.
  };
  struct Output {
    Tensor bound;
    Memory memory = Memory::kHost;  // Of `bound`, or as asked for.
    bool pinned = false;
    bool linked = false;
    std::shared_ptr<const Storage> lender;
    // The result, if it was computed in the other memory or with gaps, and has been asked for.
    mutable Tensor moved;
  };

  static void check_index(size_t index, size_t count, std::string_view what);
  void check_device_tensor(const Tensor& tensor, Memory memory) const;
  bool is_large_and_pinned(const Tensor& tensor, Memory memory) const;
  void ready_inputs();
  void place_input(size_t index);
  Tensor first_state(size_t index);
  std::string describe_guess(size_t index) const;
  void run_from_guesses();
  void check_capacities();
  void check_named_dims();
  void warn_once(std::string warning);
  std::shared_ptr<const Storage> lender_of(const Tensor& tensor) const;
  void check_outputs_apart() const;
  void offer_bound_outputs();
  void finish_outputs();
  void submit();
  void commit();

  std::shared_ptr<const Model> model_;
  std::shared_ptr<Allocator> allocator_;
  std::unique_ptr<Workspace> workspace_;
  std::unique_ptr<Frame> frame_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::vector<std::string> warnings_;
  bool bindings_changed_ = true;
  bool outputs_rebound_ = false;
  bool has_guesses_ = false;
  bool has_outputs_ = false;
  bool has_run_ = false;  // Until then no memory can have been lent, and binding need not search every port.
  bool warned_ = false;
};

}  // namespace weft
