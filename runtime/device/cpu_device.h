#pragma once

#include "runtime/device/device.h"
#include "runtime/device/thread_pool.h"

namespace weft {

/// Its streams run each kernel at once, on the calling thread and the pool.
class CpuDevice final : public Device {
 public:
  explicit CpuDevice(int threads) : pool_(threads) {}

  std::string_view name() const override { return "cpu"; }
  const KernelDef& kernel(const OpDef& op) const override { return op.cpu; }
  std::unique_ptr<Stream> make_stream(std::shared_ptr<Allocator> allocator) override;
  std::unique_ptr<Event> make_event() override { return std::make_unique<Event>(); }

  Workers& workers() { return pool_; }

 private:
  ThreadPool pool_;
};

}  // namespace weft
