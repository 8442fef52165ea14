#pragma once

#include <cstdint>

namespace weft {

/// A thread's floating-point settings: how it rounds, what traps, and whether subnormals count as zero.
class FloatMode {
 public:
  static FloatMode current();
  FloatMode flushing_subnormals() const;
  /// Makes it the calling thread's.
  void apply() const;

 private:
  uint64_t bits_ = 0;
};

/// Flushes subnormals on the calling thread while it lives, if `wanted`.
class FlushSubnormals {
 public:
  explicit FlushSubnormals(bool wanted) : wanted_(wanted) {
    if (wanted_) (callers_ = FloatMode::current()).flushing_subnormals().apply();
  }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() {
    if (wanted_) callers_.apply();
  }

 private:
  bool wanted_;
  FloatMode callers_;
};

}  // namespace weft
