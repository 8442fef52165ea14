#pragma once

#include <span>

#include "runtime/model.h"
#include "runtime/plan/plan.h"

namespace weft::cli {

/// Prints each step with its device, stream, kernel, node, results, and where those lie.
void print_plans(const Model& model, std::span<const Plan* const> plans);

/// Prints the nodes that run on the CPU, those of subgraphs included, grouped by why they do.
void print_cpu_nodes(const Model& model);

}  // namespace weft::cli
