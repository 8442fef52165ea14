#pragma once

#include "ops/core/loops/parallel.h"

namespace weft::cli {

/// The most that this machine does, measured just now, in a tenth of a second.
struct Peaks {
  double flops_per_second;  ///< Of float32 multiply-adds in registers.
  double bytes_per_second;  ///< Read from main memory. Work that stays in a cache can go faster.
};

Peaks measure_peaks(Workers& workers);

}  // namespace weft::cli
