// Sound files, through libsndfile. It brings six codec libraries with it, so it is loaded on first use.
#pragma once

#include <string>

#include "graph/io/bytes.h"

namespace weft {

struct Sound {
  Tensor samples;  ///< [channels, frames]
  int sample_rate = 0;
};

bool is_wav(const Bytes& bytes);

/// Samples of int16, int32 or float64 if `dtype` is one of those, and else of float32. Floats span [-1, 1).
Sound read_wav(const Bytes& file_bytes, DType dtype = DType::kFloat32);

/// Keeps the samples' dtype, which is one of those four. Replaces the file, or leaves it as it was.
void write_wav(const std::string& path, const Sound& sound);

}  // namespace weft
