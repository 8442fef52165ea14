// A SameDiff file declares no outputs. These choose them, as indices of variables.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/import/samediff/schedule.h"

namespace weft::samediff {

/// An unknown name fails with a suggestion.
std::vector<int> named_values(const FlatGraph& graph, std::span<const std::string> names);

/// The results of the ops that nothing reads, once all that serves only the loss is set aside.
std::vector<int> final_values(const FlatGraph& graph);

/// Removes the values that exist only inside a branch or a loop, or hold no tensor. If the results were
/// `asked_for`, such a value is an error instead.
void keep_fetchable(const FlatGraph& graph, const Schedule& schedule, std::vector<int>& results,
                    bool asked_for);

}  // namespace weft::samediff
