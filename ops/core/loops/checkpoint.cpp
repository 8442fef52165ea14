#include "ops/core/loops/checkpoint.h"

#include <utility>

namespace weft {
namespace {

struct Checkpoints {
  const FunctionRef<void()>* check = nullptr;
  int64_t work = 0;
};

constinit thread_local Checkpoints checkpoints;

}  // namespace

void checkpoint(int64_t work) {
  Checkpoints& own = checkpoints;
  own.work += std::min(work, kCheckpointWork);
  if (own.work < kCheckpointWork) return;
  own.work = 0;
  if (own.check != nullptr) (*own.check)();
}

CheckpointScope::CheckpointScope(FunctionRef<void()> check)
    : check_(check), outer_(std::exchange(checkpoints.check, &check_)) {}

CheckpointScope::~CheckpointScope() { checkpoints.check = outer_; }

}  // namespace weft
