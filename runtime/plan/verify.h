#pragma once

#include "runtime/plan/plan.h"

namespace weft {

/// Proves, from the steps and offsets alone, that the plan means the same however its streams interleave: any
/// two accesses to one byte of which one writes are ordered by streams and events; every read finds the
/// buffer that it expects; operands lie within their buffers and in their processor's memory; each Wait
/// follows its Signal; and the streams of a Fork need nothing from each other. Fails with kInternal
/// otherwise.
void verify_plan(const Plan& plan);

/// Whether WEFT_VERIFY_PLANS is set, as it is for the tests.
bool verifies_every_plan();

}  // namespace weft
