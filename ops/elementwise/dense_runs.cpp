#include "ops/elementwise/dense_runs.h"

#include "ops/core/loops/block_copy.h"

namespace weft {

void in_dense_runs(const Run& run, std::initializer_list<int64_t> element_bytes, ElementLoop::Function loop,
                   const void* parameters) {
  constexpr int64_t kRepeatedBytes = 1024;
  const int operands = static_cast<int>(element_bytes.size());
  const int64_t* bytes = element_bytes.begin();
  alignas(64) std::array<std::array<std::byte, kRepeatedBytes>, kMaxOperands - 1> repeated;
  Run piece = run;
  for (int k = 1; k < operands; ++k) {
    if (run.steps[k] != 0) continue;
    piece.count = std::min(piece.count, kRepeatedBytes / bytes[k]);
    piece.data[k] = repeated[k - 1].data();
    copy_block({run.data[k], 0, 0}, {piece.data[k], 0, 1}, 1, piece.count, bytes[k]);
  }
  for (int64_t left = run.count; left > 0; left -= piece.count) {
    piece.count = std::min(piece.count, left);
    loop(piece, parameters);
    for (int k = 0; k < operands; ++k) piece.data[k] += (k == 0 ? 1 : run.steps[k]) * piece.count * bytes[k];
  }
}

}  // namespace weft
