#include "ops/core/tensor/scratch.h"

#include <utility>

#include "base/checked.h"

namespace weft {

void* Scratch::take(int64_t bytes) {
  require(bytes >= 0, ErrorCode::kInternal, "a kernel asked for ", bytes, " bytes of scratch");
  const int64_t end = checked_add(used_, checked_add(bytes, kAlignment) / kAlignment * kAlignment);
  const bool fits = block_ && end <= block_->size();
  std::byte* data =
      fits ? block_->data() + used_ : overflow_.emplace_back(allocator_->allocate(bytes))->data();
  used_ = end;
  return data;
}

void Scratch::grow() {
  const int64_t needed = used_;
  trim();
  block_ = allocator_->allocate(needed);
}

void Scratch::trim() {
  overflow_.clear();
  block_.reset();
  used_ = 0;
}

}  // namespace weft
