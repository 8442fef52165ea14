#include "runtime/device/cpu_device.h"

#include "ops/core/scratch.h"

namespace weft {
namespace {

// Work is done by the time it is submitted, and signals are submitted before their waits: nothing has to
// wait.
class InlineStream final : public Stream {
 public:
  InlineStream(Workers& workers, std::shared_ptr<Allocator> allocator)
      : workers_(workers), scratch_(std::move(allocator)) {}

  Workers& workers() override { return workers_; }
  void* scratch(int64_t bytes) override { return scratch_.take(bytes); }

  void launch(Launch& launch) override {
    scratch_.reset();
    launch.run(*this);
  }
  void signal(Event& /*event*/) override {}
  void wait(Event& /*event*/) override {}
  // The last kernel may have outgrown the scratch block. Growing it now keeps that out of the next run.
  void synchronize() override { scratch_.reset(); }
  void trim() override {
    release_resources();
    scratch_.trim();
  }

 private:
  Workers& workers_;
  Scratch scratch_;
};

}  // namespace

std::unique_ptr<Stream> CpuDevice::make_stream(std::shared_ptr<Allocator> allocator) {
  return std::make_unique<InlineStream>(pool_, std::move(allocator));
}

}  // namespace weft
