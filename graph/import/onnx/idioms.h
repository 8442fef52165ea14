#pragma once

#include "graph/graph.h"

namespace weft::onnx {

/// The graph without what it does not need, and with the functions that exporters spell out for want of an
/// operator put back. This is no optimisation: the spelling gives NaN where the function has a value.
Graph finish_import(Graph graph);

}  // namespace weft::onnx
