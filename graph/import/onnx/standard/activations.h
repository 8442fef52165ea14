#pragma once

#include "graph/import/expr.h"

namespace weft::onnx {

Expr selu(Expr x, double alpha, double gamma);
Expr thresholded_relu(Expr x, double alpha);
Expr swish(Expr x, double alpha);

}  // namespace weft::onnx
