// NumPy's array file. docs/cli.md says how dtypes that NumPy lacks are stored.
#pragma once

#include <string>

#include "graph/io/bytes.h"

namespace weft {

bool is_npy(const Bytes& bytes);

/// Reads versions 1 to 3, in either byte order. A Fortran-order array keeps its strides. `expected` gives
/// meaning to anonymous bytes ('|V1'), which is how NumPy saves the dtypes of the ml_dtypes package.
Tensor read_npy(const Bytes& bytes, DType expected = DType::kUndefined);

/// The two parts of a file.
struct NpyParts {
  std::string header;
  Bytes elements;
};
NpyParts encode_npy(const Tensor& tensor);

void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace weft
