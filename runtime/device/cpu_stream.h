#pragma once

#include "ops/core/tensor/scratch.h"
#include "runtime/device/stream.h"

namespace weft {

/// Runs each kernel at once, on the calling thread and the pool.
class CpuStream final : public Stream {
 public:
  CpuStream(Workers& workers, std::shared_ptr<Allocator> allocator)
      : workers_(workers), scratch_(std::move(allocator)) {}

  Workers& workers() override { return workers_; }
  void* scratch(int64_t bytes) override { return scratch_.take(bytes); }

  void launch(Launch& launch) override {
    scratch_.reset();
    launch.run(*this);
  }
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

}  // namespace weft
