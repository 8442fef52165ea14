#pragma once

#include "graph/import/onnx/lowering.h"

namespace weft::onnx {

/// The window and the groups of a Conv, or of a node that has the same attributes.
Attributes convolution_of(const Lowering& n, Expr weights);

}  // namespace weft::onnx
