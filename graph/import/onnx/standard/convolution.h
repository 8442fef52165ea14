#pragma once

#include "graph/import/onnx/lowering.h"

namespace weft::onnx {

/// The window and the groups of a Conv, or of a node that has the same attributes.
Attributes convolution_of(const Lowering& n, Expr weights);
/// Of an AveragePool, likewise.
Attributes average_pool_of(const Lowering& n);
/// Reduces all the pixels of channels-first images to one.
Expr reduce_pixels(Expr image, std::string_view reduction);

}  // namespace weft::onnx
