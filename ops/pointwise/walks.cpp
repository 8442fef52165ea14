#include "ops/pointwise/walks.h"

#include <algorithm>
#include <array>

#include "ops/core/loops/tiling.h"
#include "ops/simd/cache.h"

namespace weft {
namespace {

using OutputSet = PointwiseProgram::OutputSet;
using WideTiling = Tiling<kMaxProgramOperands>;

/// But for leading axes of size 1.
bool have_one_shape(const Tensor& a, const Tensor& b) {
  const int rank = std::min(a.rank(), b.rank());
  return a.size() == b.size() && std::equal(a.shape().end() - rank, a.shape().end(), b.shape().end() - rank);
}

/// The usual case, in which every operand is already one run.
void walk_densely(const Tape& tape, WalkOperands ports, int64_t size, Tape::Options options,
                  Workers& workers) {
  workers.parallel_ranges(size, WideTiling::kTaskElements, [&](int64_t first, int64_t last, int /*worker*/) {
    std::array<Block, PointwiseProgram::kMostPorts> blocks;  // NOLINT(*-member-init): filled below
    for (size_t k = 0; k < ports.size(); ++k) {
      const int64_t step = ports[k]->size() == size ? 1 : 0;
      blocks[k] = {ports[k]->bytes() + first * step * element_size(ports[k]->dtype()), 0, step};
    }
    tape.run(std::span(blocks).first(ports.size()), 1, last - first, options);
  });
}

void walk_in_tiles(const Tape& tape, WalkOperands operands, Tape::Options options, Workers& workers) {
  const WideTiling tiling(operands, WideTiling::kTaskElements * sizeof(float));
  tiling.share(workers, [&](int64_t first, int64_t last) {
    for (int64_t index = first; index < last; ++index) {
      const WideTiling::Tile tile = tiling.tile(index);
      tape.run(std::span(tile.blocks).subspan(1, operands.size() - 1), tile.rows, tile.columns, options);
    }
  });
}

}  // namespace

void for_each_walk(const PointwiseProgram& program, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs, FunctionRef<void(WalkOperands, OutputSet)> walk) {
  const Tensor untouched;
  std::array<const Tensor*, kMaxProgramOperands> operands{};
  for (int lead = program.output_count() - 1; lead >= 0; --lead) {
    const auto is_alike = [&](const Tensor& output) { return have_one_shape(output, outputs[lead]); };
    if (outputs[lead].size() == 0 || std::ranges::any_of(outputs.first(lead), is_alike)) continue;
    const Tensor** next = operands.data();
    *next++ = &outputs[lead];
    OutputSet alike = 0;
    for (int index = 0; index < program.output_count(); ++index) {
      *next++ = is_alike(outputs[index]) ? &outputs[index] : &untouched;
      alike |= is_alike(outputs[index]) ? 1U << index : 0;
    }
    for (int index = 0; index < program.input_count(); ++index)
      *next++ = (program.outputs_of(index) & alike) != 0 ? &inputs[index] : &untouched;
    walk({operands.data(), next}, alike);
  }
}

void run_program(const Tape& tape, std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                 Workers& workers) {
  for_each_walk(tape.program(), inputs, outputs, [&](WalkOperands operands, OutputSet wanted) {
    const int64_t size = operands[0]->size();
    const Tape::Options options{wanted, outgrows_cache(*operands[0], std::ssize(operands) - 1)};
    const auto is_one_run = [&](const Tensor* port) {
      return port->size() <= 1 || (port->dense() && port->size() == size);
    };
    if (std::ranges::all_of(operands, is_one_run)) {
      walk_densely(tape, operands.subspan(1), size, options, workers);
    } else {
      walk_in_tiles(tape, operands, options, workers);
    }
  });
}

bool outgrows_cache(const Tensor& tensor, int64_t tensors) {
  return tensor.byte_size() > simd::l2_cache_bytes() / tensors;
}

}  // namespace weft
