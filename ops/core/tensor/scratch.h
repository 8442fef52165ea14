#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ops/core/tensor/allocator.h"

namespace weft {

/// Working memory for one kernel call at a time. It grows to the largest need seen and then stops allocating.
class Scratch {
 public:
  explicit Scratch(std::shared_ptr<Allocator> allocator) : allocator_(std::move(allocator)) {}

  /// Aligned and uninitialised; valid until reset().
  void* take(int64_t bytes);
  /// Makes everything that was taken available again.
  void reset() {
    if (!overflow_.empty()) grow();
    used_ = 0;
  }
  /// Gives all memory back.
  void trim();

 private:
  void grow();

  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<Buffer> block_;
  std::vector<std::shared_ptr<Buffer>> overflow_;  // What did not fit in the block, since the last reset.
  int64_t used_ = 0;
};

}  // namespace weft
