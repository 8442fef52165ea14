#include "tests/runtime/streams/test_gpu.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <ranges>
#include <thread>

#include "ops/core/copy.h"
#include "ops/core/evaluate.h"
#include "ops/core/tensor/type_lists.h"

namespace weft::testing {
namespace {

// Whether this is the turn that a counter has been set to. A negative one is not set.
template <class Counter>
bool counts_down(Counter& counter) {
  if (counter < 0) return false;
  return counter-- == 0;
}

// A device address is a real one with this bit set, which no process can use.
constexpr uintptr_t kDeviceBit = uintptr_t{1} << 54U;

void* flipped(const void* address) {
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) ^
                                 kDeviceBit);  // NOLINT(performance-no-int-to-ptr)
}

Tensor reachable(Tensor tensor, Memory memory) {
  if (tensor.size() == 0) return tensor;
  const bool on_device = (reinterpret_cast<uintptr_t>(tensor.bytes()) & kDeviceBit) != 0;
  require(on_device == (memory == Memory::kDevice), ErrorCode::kInternal, tensor,
          " lies in the wrong memory");
  if (on_device) tensor.rebind(flipped(tensor.bytes()));
  tensor.set_owner(nullptr);  // Queued work keeps nothing alive.
  return tensor;
}

std::vector<Tensor> reachable(std::span<const Tensor> tensors) {
  std::vector<Tensor> result;
  for (const Tensor& tensor : tensors) result.push_back(reachable(tensor, Memory::kDevice));
  return result;
}

class PoisonedMemory final : public MemorySource {
 public:
  explicit PoisonedMemory(Memory memory) : memory_(memory) {}

  void* acquire(int64_t bytes) override {
    void* data = std::memset(operator new(bytes, std::align_val_t{kAlignment}), 0xff, bytes);
    return memory_ == Memory::kDevice ? flipped(data) : data;
  }
  void release(void* data, int64_t bytes) noexcept override {
    void* real = memory_ == Memory::kDevice ? flipped(data) : data;
    operator delete(std::memset(real, 0xff, bytes), std::align_val_t{kAlignment});
  }

 private:
  Memory memory_;
};

}  // namespace

// One signal. A failure travels with it to whoever waits.
struct TestGpu::Mark {
  std::atomic<bool> reached = false;
  std::exception_ptr failure;
};

class TestGpu::MarkEvent final : public Event {
 public:
  explicit MarkEvent(TestGpu& gpu) : gpu_(gpu) {}

  void await() override {
    if (!latest) return;
    gpu_.wait_for(*latest);
    if (latest->failure) std::rethrow_exception(latest->failure);
  }

  std::shared_ptr<Mark> latest;

 private:
  TestGpu& gpu_;
};

class TestGpu::QueueStream final : public GpuStream {
 public:
  using Submissions = std::vector<std::function<void()>>;

  explicit QueueStream(TestGpu& gpu) : gpu_(gpu) {
    if (gpu.options_.threads) {
      thread_ = std::thread([this] { serve(); });
    } else {
      gpu.lazy_streams_.push_back(this);
    }
  }
  QueueStream(const QueueStream&) = delete;
  QueueStream& operator=(const QueueStream&) = delete;
  ~QueueStream() override {
    if (thread_.joinable()) {
      push({});
      thread_.join();
    } else {
      std::erase(gpu_.lazy_streams_, this);
    }
  }

  Workers& workers() override { return services.workers(); }
  void* scratch(int64_t /*bytes*/) override {
    fail(ErrorCode::kInternal, "queued kernels have their own scratch");
  }
  int64_t scratch_generation() const override { return 0; }
  void trim() override {}

  void launch(Launch& launch) override {
    ++gpu_.launches;
    launching = &launch;
    launch.run(*this);
  }

  void copy(const Tensor& from, Memory from_memory, const Tensor& to, Memory to_memory) override {
    require(from_memory == to_memory || (from.dense() && to.dense()), ErrorCode::kInternal,
            "a strided transfer");
    queue_work(
        [this, from_memory, to_memory, from = reachable(from, from_memory), to = reachable(to, to_memory)] {
          copy_elements(from, to);
          if (from_memory != to_memory)
            (to_memory == Memory::kDevice ? gpu_.bytes_uploaded : gpu_.bytes_downloaded) += from.byte_size();
          inject_failure();
        });
  }

  void signal(Event& event) override {
    submit([this, &event] {
      push({.signal = dynamic_cast<MarkEvent&>(event).latest = std::make_shared<Mark>()});
    });
  }

  void wait(Event& event) override {
    if (counts_down(gpu_.ignored_wait)) return;
    submit([this, &event] {
      if (const auto& mark = dynamic_cast<MarkEvent&>(event).latest) push({.wait = mark});
    });
  }

  void synchronize() override {
    const auto mark = std::make_shared<Mark>();
    push({.signal = mark, .forgets_failure = true});
    gpu_.wait_for(*mark);
    if (mark->failure) std::rethrow_exception(mark->failure);
  }

  void queue_work(const std::function<void()>& work) {
    submit([this, work] { push({.work = work}); });
  }

  void inject_failure() {
    if (counts_down(gpu_.failing_work)) fail(ErrorCode::kDevice, "an injected failure");
  }

  // For a stream with no thread.
  bool ready() const { return !queue_.empty() && (!queue_.front().wait || queue_.front().wait->reached); }
  void step() { execute(pop()); }

  Launch* launching = nullptr;
  Submissions* tape = nullptr;
  HostServices services;

 private:
  struct Command {
    std::function<void()> work;
    std::shared_ptr<Mark> wait;
    std::shared_ptr<Mark> signal;
    bool forgets_failure = false;
  };

  void submit(const std::function<void()>& submission) const {
    if (tape != nullptr) {
      tape->push_back(submission);
    } else {
      submission();
    }
  }

  void push(Command command) {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(command));
    filled_.notify_one();
  }

  Command pop() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [&] { return !queue_.empty(); });
    Command command = std::move(queue_.front());
    queue_.pop_front();
    return command;
  }

  void serve() {
    for (Command command = pop(); command.work || command.wait || command.signal; command = pop())
      execute(command);
  }

  // After a failure a stream does no more work, but its signals still go out.
  void execute(const Command& command) {
    if (command.wait) {
      command.wait->reached.wait(false);
      if (!failure_) failure_ = command.wait->failure;
    } else if (command.signal) {
      command.signal->failure = command.forgets_failure ? std::exchange(failure_, nullptr) : failure_;
      command.signal->reached = true;
      command.signal->reached.notify_all();
    } else if (!failure_) {
      try {
        command.work();
      } catch (...) {
        failure_ = std::current_exception();
      }
    }
  }

  TestGpu& gpu_;
  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<Command> queue_;
  std::exception_ptr failure_;
  std::thread thread_;
};

// Addresses are taken when the kernel is launched, and used when the stream gets to it.
class TestGpu::QueuedKernel final : public Kernel {
 public:
  void run(KernelContext& c) override {
    auto& stream = dynamic_cast<QueueStream&>(c.services());
    const std::vector<Tensor> inputs = reachable(c.inputs());
    const std::vector<Tensor> results = reachable({&c.output(), static_cast<size_t>(c.output_count())});
    stream.queue_work([this, &stream, inputs, results, &op = c.op(), &attrs = c.attrs(), &state = c.state(),
                       launch = stream.launching] {
      std::vector<Tensor> outputs = results;
      KernelContext host(op, attrs, inputs, outputs, stream.services, state);
      stream.services.scratch_memory().reset();
      with_context([&] { return launch->describe(); },
                   [&] {
                     stream.inject_failure();
                     op.cpu.run(host, instance_);
                   });
    });
  }

 private:
  std::unique_ptr<Kernel> instance_;
};

// Replayed on the streams that it was recorded from, forked from and joined to the first.
class TestGpu::Tape final : public Recording {
 public:
  Tape(TestGpu& gpu, std::span<GpuStream* const> streams, int parts)
      : gpu_(gpu), streams_(streams.begin(), streams.end()), edge_(gpu), parts_(parts) {}

  void update(std::span<const int> parts, FunctionRef<void(int)> submit) override {
    for (const int part : parts) {
      parts_[part].clear();
      divert_to(&parts_[part]);
      const auto restore = [](Tape* self) { self->divert_to(nullptr); };
      const std::unique_ptr<Tape, decltype(restore)> guard(this, restore);
      submit(part);
    }
  }

  void replay(GpuStream& stream) override {
    ++gpu_.replays;
    stream.signal(edge_);
    for (GpuStream* other : streams_) other->wait(edge_);
    for (const auto& submission : std::views::join(parts_)) submission();
    for (GpuStream* other : streams_) {
      other->signal(edge_);
      stream.wait(edge_);
    }
  }

 private:
  void divert_to(QueueStream::Submissions* tape) const {
    for (GpuStream* stream : streams_) dynamic_cast<QueueStream&>(*stream).tape = tape;
  }

  TestGpu& gpu_;
  std::vector<GpuStream*> streams_;
  MarkEvent edge_;
  std::vector<QueueStream::Submissions> parts_;
};

// A stream runs for a while once it is picked, so that some get far ahead of others.
void TestGpu::wait_for(const Mark& mark) {
  while (!options_.threads && !mark.reached) {
    QueueStream* stream = lazy_streams_[random_.integer(0, std::ssize(lazy_streams_) - 1)];
    for (int64_t steps = random_.integer(1, 12); steps > 0 && stream->ready() && !mark.reached; --steps)
      stream->step();
  }
  mark.reached.wait(false);
}

std::string TestGpu::refusal(const Graph& graph, const Node& node) const {
  const auto half = [&](ValueId value) {
    return value != kNoValue && kHalfTypes.contains(graph.values[value].type.dtype);
  };
  const bool refused = options_.refused_ops.contains(node.op->name) ||
                       std::any_of(node.inputs.begin(), node.inputs.end(), half);
  return refused ? "the test device has no kernel for it" : "";
}

const KernelDef& TestGpu::kernel(const OpDef& /*op*/) const {
  static constexpr KernelDef kQueued{
      .make = [](KernelContext&) -> std::unique_ptr<Kernel> { return std::make_unique<QueuedKernel>(); }};
  return kQueued;
}

std::shared_ptr<MemorySource> TestGpu::device_memory() {
  return std::make_shared<PoisonedMemory>(Memory::kDevice);
}

std::shared_ptr<MemorySource> TestGpu::pinned_memory() {
  return std::make_shared<PoisonedMemory>(Memory::kHost);
}

std::unique_ptr<GpuStream> TestGpu::make_stream(std::shared_ptr<Allocator> /*allocator*/) {
  return std::make_unique<QueueStream>(*this);
}

std::unique_ptr<Event> TestGpu::make_event() { return std::make_unique<MarkEvent>(*this); }

std::unique_ptr<Recording> TestGpu::record(std::span<GpuStream* const> streams, int parts,
                                           FunctionRef<void(int)> submit) {
  auto tape = std::make_unique<Tape>(*this, streams, parts);
  for (int part = 0; part < parts; ++part) tape->update({&part, 1}, submit);
  return tape;
}

void TestGpu::signal_from(void* foreign_stream, Event& event) {
  static_cast<GpuStream*>(foreign_stream)->signal(event);
}

void TestGpu::wait_in(void* foreign_stream, Event& event) {
  static_cast<GpuStream*>(foreign_stream)->wait(event);
}

Tensor TestGpu::to_device(const Tensor& tensor) {
  Tensor copy =
      Tensor::allocate(tensor.dtype(), tensor.shape(), std::make_shared<Allocator>(device_memory()).get());
  copy_elements(tensor, reachable(copy, Memory::kDevice));
  return copy;
}

Tensor TestGpu::to_host(const Tensor& tensor) { return clone(reachable(tensor, Memory::kDevice)); }

}  // namespace weft::testing
