// A pointwise program as the CPU runs it: one loop after another, on tiles that stay in the L1 cache.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "ops/core/loops/block_copy.h"
#include "ops/core/pointwise_program.h"

namespace weft {

class Tape {
 public:
  using OutputSet = PointwiseProgram::OutputSet;

  struct Options {
    OutputSet outputs = ~OutputSet{0};  ///< The blocks that these do not need are not touched.
    bool prefetch = false;              ///< For operands that come from beyond the L2 cache.
  };

  /// The program must outlive it, and may compute on no half type.
  explicit Tape(const PointwiseProgram& program);

  const PointwiseProgram& program() const { return *program_; }

  /// Runs on a matrix of elements, on the calling thread. `ports` has a block of any strides for each output
  /// and then each input.
  void run(std::span<const Block> ports, int64_t rows, int64_t columns, Options options) const;

  /// Runs a program of one input and one output in place, on rows that are `stride` elements apart.
  void run_in_place(void* x, int64_t rows, int64_t columns, int64_t stride) const;

 private:
  class Assembler;
  class Runner;

  /// Where a value lies while a tile is computed. The ports come first, and then nowhere, for what is absent.
  struct Place {
    int element_bytes = 0;
    std::byte* literal = nullptr;
    /// Of a register: the bytes for each element that those before it take.
    int offset = -1;
    OutputSet outputs = 0;  ///< Of a port: those that it is, or that need it.
  };

  /// A step, or a pair of them.
  struct Instruction {
    ElementLoop loop;
    std::array<int16_t, kMaxOperands> places{};  ///< The result's first.
    uint32_t ports = 0;                          ///< A bit for each that is among them.
    OutputSet outputs = 0;                       ///< Those that need it.
    int step = 0;
  };

  const PointwiseProgram* program_;
  int port_count_;
  std::vector<Place> places_;
  std::vector<Instruction> instructions_;
  int register_bytes_ = 0;  // For each element of a tile.
};

}  // namespace weft
