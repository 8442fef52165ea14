// What the fuzzer feeds its inputs to. The tests feed seeds and old findings to the same functions.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "runtime/context.h"
#include "tests/support/values.h"

namespace weft::testing {

struct FuzzTarget {
  std::string_view name;
  void (*consume)(std::string_view input);
};

std::span<const FuzzTarget> fuzz_targets();
const FuzzTarget& fuzz_target(std::string_view name);

/// Does `work` under a small memory cap, and returns the message with which it was refused, or "". Whatever
/// else it throws is a fault in Weft, and is passed on; so is memory that it does not give back.
std::string refusal_of(FunctionRef<void()> work);

/// Random values for every input.
std::vector<Tensor> inputs_for(const Graph& graph, Random& random);

/// Runs twice, since the second run reuses the plan, under a small memory cap and a short deadline.
void run_briefly(const Graph& graph, const std::vector<Tensor>& inputs, bool optimize);

}  // namespace weft::testing
