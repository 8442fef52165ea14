// What the GPU makes stays there, from stage to stage and through subgraphs, unless the host must see it.
#pragma once

#include <optional>
#include <span>

#include "runtime/plan/program.h"

namespace weft {

/// Fills in Program::homes, once its slots and calls are known.
void choose_homes(Program& program);

/// Has the subprograms of a node agree on where its operands are. Nothing if all are on the host.
std::optional<CallMemories> choose_call_memories(const Node& node,
                                                 std::span<const std::shared_ptr<Program>> subprograms);

}  // namespace weft
