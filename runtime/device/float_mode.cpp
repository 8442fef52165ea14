#include "runtime/device/float_mode.h"

namespace weft {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kRaisedFlags = 0x3f;
constexpr uint64_t kFlushingBits = 0x8040;  // Of results, and of operands.

uint64_t read_control_register() { return __builtin_ia32_stmxcsr(); }
void write_control_register(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(bits)); }
#else
constexpr uint64_t kRaisedFlags = 0;  // They have a register of their own.
constexpr uint64_t kFlushingBits = 1 << 24;

uint64_t read_control_register() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void write_control_register(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#endif

}  // namespace

FloatMode FloatMode::current() {
  FloatMode mode;
  mode.bits_ = read_control_register() & ~kRaisedFlags;
  return mode;
}

FloatMode FloatMode::flushing_subnormals() const {
  FloatMode mode = *this;
  mode.bits_ |= kFlushingBits;
  return mode;
}

void FloatMode::apply() const {
  const uint64_t now = read_control_register();
  if ((now & ~kRaisedFlags) != bits_) write_control_register((now & kRaisedFlags) | bits_);
}

}  // namespace weft
