#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ops/core/attribute.h"
#include "ops/core/loops/parallel.h"
#include "ops/core/tensor/tensor.h"

namespace weft {

struct OpDef;

/// What a stream offers to the kernels that run on it.
class KernelServices {
 public:
  virtual ~KernelServices() = default;

  virtual Workers& workers() = 0;
  /// Aligned memory of the stream's device, valid until the kernel returns.
  virtual void* scratch(int64_t bytes) = 0;

  /// The stream's one T, made on first use and destroyed with the stream: a library handle, a cache of plans.
  template <class T>
  T& resource() {
    static constexpr char kKey = 0;
    for (const Resource& resource : resources_) {
      if (resource.key == &kKey) return *static_cast<T*>(resource.object.get());
    }
    return *static_cast<T*>(resources_.emplace_back(Resource{&kKey, std::make_shared<T>()}).object.get());
  }

 protected:
  /// Newest first.
  void release_resources() {
    while (!resources_.empty()) resources_.pop_back();
  }

 private:
  struct Resource {
    const void* key;
    std::shared_ptr<void> object;
  };
  std::vector<Resource> resources_;
};

/// What one node of one Context keeps from run to run, whatever the shapes.
class NodeState {
 public:
  virtual ~NodeState() = default;

  /// Runs the node's subgraph `index`, planned once per shape. The results own their elements, unless one is
  /// an argument passed straight through. Dropping them before the next call lets their memory be reused.
  virtual void call_subgraph(int index, std::span<const Tensor> arguments, std::span<Tensor> results);

  /// For a random op with no seed of its own: differs between nodes, and follows the Context's seed.
  uint64_t seed = 0;
  /// How far a random op is along its sequence. The kernel advances it; reseeding the Context zeroes it.
  uint64_t position = 0;
};

/// What a kernel sees. Inputs are dense unless the op is declared strided(), and may be empty. Outputs are
/// allocated, dense unless it writes_strided(), and overlap no input unless it is in_place(). No kernel runs
/// when all its outputs are empty.
class KernelContext {
 public:
  KernelContext(const OpDef& op, const Attributes& attrs, std::span<const Tensor> inputs,
                std::span<Tensor> outputs, KernelServices& services, NodeState& state)
      : op_(op), attrs_(attrs), inputs_(inputs), outputs_(outputs), services_(services), state_(state) {}

  /// The same call on other tensors.
  KernelContext with(std::span<const Tensor> inputs, std::span<Tensor> outputs) const {
    return {op_, attrs_, inputs, outputs, services_, state_};
  }

  const OpDef& op() const { return op_; }
  const Attributes& attrs() const { return attrs_; }

  std::span<const Tensor> inputs() const { return inputs_; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int index) const { return index < input_count() && inputs_[index].defined(); }
  const Tensor& input(int index = 0) const { return inputs_[index]; }
  DType dtype(int index = 0) const { return inputs_[index].dtype(); }
  /// The elements of an optional input, or null.
  template <class T>
  const T* optional_data(int index) const {
    return has_input(index) ? inputs_[index].data<T>() : nullptr;
  }
  /// The attribute `name` as an axis of input `index`.
  int axis(std::string_view name = "axis", int index = 0) const {
    return normalize_axis(attrs_.get_int(name), input(index).rank());
  }

  std::span<Tensor> outputs() const { return outputs_; }
  int output_count() const { return static_cast<int>(outputs_.size()); }
  const Tensor& output(int index = 0) const { return outputs_[index]; }
  /// A dynamic() kernel makes each of its outputs with one of these two.
  const Tensor& allocate_output(int index, const Shape& shape);
  /// `value` may have any strides and may share an input's storage. It is copied if it owns nothing.
  void set_output(int index, const Tensor& value);

  /// Uninitialised working memory, valid until the kernel returns. Take it outside parallel loops.
  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(services_.scratch(checked_mul(count, sizeof(T))));
  }
  Tensor scratch_tensor(DType dtype, const Shape& shape);

  Workers& workers() { return services_.workers(); }
  int threads() { return workers().threads(); }
  /// See Workers.
  void parallel_for(int64_t tasks, FunctionRef<void(int64_t task, int worker)> body) {
    workers().parallel_for(tasks, body);
  }
  template <class Body>
  void parallel_ranges(int64_t count, int64_t grain, const Body& body) {
    workers().parallel_ranges(count, grain, body);
  }

  KernelServices& services() { return services_; }
  NodeState& state() { return state_; }

 private:
  const OpDef& op_;
  const Attributes& attrs_;
  std::span<const Tensor> inputs_;
  std::span<Tensor> outputs_;
  KernelServices& services_;
  NodeState& state_;
};

/// A kernel with state, which holds what depends on shapes, strides and attributes alone: tiles, an FFT plan.
/// It is constructed from the KernelContext of the first run with those shapes, must keep no pointer to
/// elements or scratch, and serves one Context.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  virtual void run(KernelContext& c) = 0;
};

/// One of the two is set: a plain function, or the maker of a Kernel.
struct KernelDef {
  void (*function)(KernelContext&) = nullptr;
  std::unique_ptr<Kernel> (*make)(KernelContext&) = nullptr;

  bool defined() const { return function != nullptr || make != nullptr; }

  /// Runs the kernel, making `instance` first if it needs one.
  void run(KernelContext& c, std::unique_ptr<Kernel>& instance) const {
    if (function != nullptr) {
      function(c);
      return;
    }
    if (!instance) instance = make(c);
    instance->run(c);
  }
};

}  // namespace weft
