#include "ops/pointwise/tape.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ops/core/loops/checkpoint.h"
#include "ops/core/loops/prefetch.h"

namespace weft {
namespace {

constexpr int kMostPlaces = PointwiseProgram::kMostPorts + 1 + kMaxOperands * PointwiseProgram::kMostSteps;
/// For a tile's registers and ports together.
constexpr int kTileBudget = 32 * 1024;
constexpr int kWidestVector = 16;
/// What one turn of a loop takes, at most.
constexpr int kUnrolled = 4 * kWidestVector;
static_assert(kTileBudget >= kWidestVector * sizeof(Complex128) *
                                 (PointwiseProgram::kMostPorts + PointwiseProgram::kMostSteps));
constexpr int kLongestTile = 2048;

/// Rows that are mostly a vector's ragged end are worth copying, so that a loop can take them all as one.
bool is_short_row(int64_t columns) { return columns < 3 * kWidestVector && columns % kWidestVector != 0; }

bool is_one_run(const Block& block, int64_t columns) {
  return block.row_stride == block.column_stride * columns;
}

}  // namespace

/// One call of run(). A port that loops cannot use where it lies is staged: it gets a register too.
class Tape::Runner {
 public:
  // NOLINTNEXTLINE(*-member-init): the arrays are large, and little of them is used
  Runner(const Tape& tape, std::span<const Block> ports, int64_t rows, int64_t columns, Options options)
      : tape_(tape), rows_(rows), columns_(columns), options_(options) {
    orient(ports);
    int bytes = tape.register_bytes_;
    bool transposes = false;
    for (int port = 0; port < tape.port_count_; ++port) {
      bytes += tape.places_[port].element_bytes;
      if (is_needed(port) && is_usable(port)) continue;
      staged_ |= 1U << port;
      transposes = transposes || (std::abs(ports_[port].column_stride) > 1 && rows_ > 1 &&
                                  std::abs(ports_[port].row_stride) < std::abs(ports_[port].column_stride));
    }
    const int capacity = std::clamp(kTileBudget / bytes / kUnrolled * kUnrolled, kWidestVector, kLongestTile);
    // A transposed port should use all of each cache line that it touches.
    tile_columns_ = std::min<int64_t>(
        columns_, transposes ? capacity / std::min<int64_t>(rows_, kWidestVector) : capacity);
    tile_rows_ = rows_ == 1 ? 1 : capacity / static_cast<int>(tile_columns_);
    lay_out(capacity);
  }

  void run() {
    for (int64_t row = 0; row < rows_; row += tile_rows_) {
      for (int64_t column = 0; column < columns_; column += tile_columns_) {
        run_tile(row, column, std::min(tile_rows_, rows_ - row), std::min(tile_columns_, columns_ - column));
        checkpoint(tile_columns_ * std::min(tile_rows_, rows_) * std::ssize(tape_.instructions_) /
                   kWidestVector);
      }
    }
  }

 private:
  struct Operand {
    std::byte* data;
    int64_t step;
  };

  /// What a staged input holds. A broadcast one gives the same elements to tile after tile.
  struct Held {
    const std::byte* source;
    int64_t rows;
    int64_t columns;
  };

  /// What follows a port's tile in memory. Each instruction fetches an equal share of it.
  struct Stream {
    uintptr_t next;
    int64_t share;  ///< In bytes.
  };

  bool is_output(int port) const { return port < tape_.program_->output_count(); }
  bool is_needed(int port) const { return (tape_.places_[port].outputs & options_.outputs) != 0; }
  bool is_staged(int port) const { return (staged_ >> port & 1U) != 0; }

  bool is_usable(int port) const {
    const Block& block = ports_[port];
    return (block.column_stride == 1 || (block.column_stride == 0 && !is_output(port))) &&
           (rows_ == 1 || is_one_run(block, columns_) || !is_short_row(columns_));
  }

  /// Makes the matrix one row, if it can be.
  void orient(std::span<const Block> ports) {
    std::ranges::copy(ports, ports_.begin());
    if (columns_ == 1 && rows_ > 1) {
      for (int port = 0; port < tape_.port_count_; ++port)
        ports_[port].column_stride = ports[port].row_stride;
    } else if (!std::ranges::all_of(ports, [&](const Block& block) { return is_one_run(block, columns_); })) {
      return;
    }
    columns_ *= std::exchange(rows_, 1);
  }

  void lay_out(int64_t capacity) {
    int offset = tape_.register_bytes_;
    for (int index = 0; index < std::ssize(tape_.places_); ++index) {
      const Place& place = tape_.places_[index];
      if (index < tape_.port_count_ && is_staged(index)) {
        operands_[index] = {&registers_[std::exchange(offset, offset + place.element_bytes) * capacity], 1};
        held_[index].source = nullptr;
      } else {
        operands_[index] =
            place.offset >= 0 ? Operand{&registers_[place.offset * capacity], 1} : Operand{place.literal, 0};
      }
    }
  }

  Block block_at(int port, int64_t row, int64_t column) const {
    Block block = ports_[port];
    block.data += (row * block.row_stride + column * block.column_stride) * tape_.places_[port].element_bytes;
    return block;
  }

  void stage(int port, const Block& block, int64_t rows, int64_t columns) {
    Held& held = held_[port];
    if (held.source == block.data && held.rows >= rows && held.columns == columns) return;
    copy_block(block, {operands_[port].data, columns, 1}, rows, columns, tape_.places_[port].element_bytes);
    held = {block.data, rows, columns};
  }

  bool moves_on(const Block& block) const {
    return block.column_stride == 1 && (rows_ == 1 || block.row_stride != 0);
  }

  Stream stream_after(const Block& block, int64_t bytes) const {
    const auto share = static_cast<uint32_t>(bytes) / static_cast<uint32_t>(tape_.instructions_.size());
    return {reinterpret_cast<uintptr_t>(block.data) + bytes, share};
  }

  static void fetch_share(Stream& stream) {
    const uintptr_t first = std::exchange(stream.next, stream.next + stream.share);
    for (uintptr_t line = first, end = stream.next; line < end; line += kLineBytes)
      fetch_line<Cache::kL2>(line);
  }

  void run_tile(int64_t row, int64_t column, int64_t rows, int64_t columns) {
    uint32_t in_rows = 0;  // The ports whose elements are not one run.
    int streams = 0;
    for (int port = 0; port < tape_.port_count_; ++port) {
      if (!is_needed(port)) continue;
      const Block block = block_at(port, row, column);
      const bool one_run = rows == 1 || is_one_run(block, columns);
      if (!is_staged(port)) {
        operands_[port] = {block.data, block.column_stride};
        in_rows |= one_run ? 0 : 1U << port;
        if (options_.prefetch && one_run && moves_on(block))
          streams_[streams++] = stream_after(block, rows * columns * tape_.places_[port].element_bytes);
      } else if (!is_output(port)) {
        stage(port, block, rows, columns);
      }
    }
    run_instructions(rows, columns, in_rows, streams);
    for (int port = 0; is_output(port); ++port) {
      if (!is_staged(port) || !is_needed(port)) continue;
      copy_block({operands_[port].data, columns, 1}, block_at(port, row, column), rows, columns,
                 tape_.places_[port].element_bytes);
    }
  }

  void run_instructions(int64_t rows, int64_t columns, uint32_t in_rows, int streams) {
    const int count = static_cast<int>(tape_.instructions_.size());
    int index = 0;
    try {
      for (Run run; index < count; ++index) {
        const Instruction& instruction = tape_.instructions_[index];
        if ((instruction.outputs & options_.outputs) == 0) continue;
        for (int s = 0; s < streams; ++s) fetch_share(streams_[s]);
        const bool by_rows = (instruction.ports & in_rows) != 0;
        run.rows = by_rows ? rows : 1;
        run.count = by_rows ? columns : rows * columns;
#pragma GCC unroll 4
        for (int k = 0; k < kMaxOperands; ++k) {
          const int place = instruction.places[k];
          run.data[k] = operands_[place].data;
          run.steps[k] = operands_[place].step;
          if (!by_rows) continue;
          const bool apart = place < tape_.port_count_ && (in_rows >> place & 1U) != 0;
          run.row_bytes[k] = (apart ? ports_[place].row_stride : run.steps[k] * columns) *
                             tape_.places_[place].element_bytes;
        }
        instruction.loop(run);
      }
    } catch (const Error& error) {
      tape_.program_->blame(tape_.instructions_[index].step, error);
    }
  }

  alignas(64) std::array<std::byte, kTileBudget> registers_;
  const Tape& tape_;
  int64_t rows_;
  int64_t columns_;
  Options options_;
  int64_t tile_rows_;
  int64_t tile_columns_;
  uint32_t staged_ = 0;
  std::array<Block, PointwiseProgram::kMostPorts> ports_;
  std::array<Held, PointwiseProgram::kMostPorts> held_;
  std::array<Stream, PointwiseProgram::kMostPorts> streams_;
  std::array<Operand, kMostPlaces> operands_;
};

void Tape::run(std::span<const Block> ports, int64_t rows, int64_t columns, Options options) const {
  if (rows > 0 && columns > 0) Runner(*this, ports, rows, columns, options).run();
}

void Tape::run_in_place(void* x, int64_t rows, int64_t columns, int64_t stride) const {
  const Block block{static_cast<std::byte*>(x), stride, 1};
  const bool one_run = rows == 1 || stride == columns;
  // A lone function of one operand needs no tiles, and cannot fail.
  if (program_->steps().size() != 1 || program_->steps()[0].operands.size() != 1)
    return run(std::array{block, block}, rows, columns, {});
  const int64_t row_bytes = stride * places_[0].element_bytes;
  instructions_[0].loop({one_run ? rows * columns : columns,
                         {block.data, block.data},
                         {1, 1},
                         one_run ? 1 : rows,
                         {row_bytes, row_bytes}});
}

}  // namespace weft
