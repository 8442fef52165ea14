// The one kernel for every pointwise program. Each thread takes an element through all the steps, holding
// every value as a float.
#include <cstring>
#include <type_traits>

#include "ops/cuda/halves.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/elementwise/functors.h"
#include "ops/pointwise/gpu_types.h"
#include "ops/pointwise/walks.h"

namespace weft::cuda {
namespace {

enum class Opcode : uint8_t {
#define WEFT_UNARY_OP(name, ...) k_##name,
#define WEFT_BINARY_OP(name, ...) k_##name,
#include "ops/elementwise/binary_ops.def"
#include "ops/elementwise/unary_ops.def"
#undef WEFT_UNARY_OP
#undef WEFT_BINARY_OP
  k_where,
  k_clip,
  k_cast,
};

constexpr int kMostOperands = kMaxOperands - 1;
constexpr int8_t kLiteral = -1;
constexpr int8_t kNoPort = -1;

struct Instruction {
  alignas(8) std::byte functor[sizeof(functor::HardSigmoid)];
  float literals[kMostOperands];
  int8_t operands[kMostOperands];  ///< A register, or kLiteral.
  Opcode opcode;
  DType dtype;
  int8_t result;  ///< A register.
  int8_t output;  ///< The port that it is stored to, if any.
};

/// Programs on the GPU hold only floats and bools, so no other instance of a functor is needed.
template <class Functor, bool kTakesFloats, bool kTakesBools, class... Floats>
WEFT_HOST_DEVICE float call([[maybe_unused]] const Instruction& instruction, [[maybe_unused]] Floats... x) {
  [[maybe_unused]] const auto& f = *reinterpret_cast<const Functor*>(instruction.functor);
  if constexpr (kTakesFloats && !std::is_same_v<Functor, functor::MakeComplex>) {
    return static_cast<float>(f(x...));
  } else if constexpr (kTakesBools) {
    return static_cast<float>(f((x != 0)...));
  } else {
    return 0;
  }
}

WEFT_HOST_DEVICE float compute(const Instruction& instruction, float a, float b, float c) {
  switch (instruction.opcode) {
#define WEFT_CASE(opcode, Functor, TYPES, ...)                                    \
  case Opcode::opcode:                                                            \
    return call<functor::Functor, WEFT_TYPE_SET(TYPES).contains(DType::kFloat32), \
                WEFT_TYPE_SET(TYPES).contains(DType::kBool)>(instruction, __VA_ARGS__);
#define WEFT_UNARY_OP(name, Functor, TYPES, ...) WEFT_CASE(k_##name, Functor, TYPES, a)
#define WEFT_BINARY_OP(name, Functor, TYPES, ...) WEFT_CASE(k_##name, Functor, TYPES, a, b)
#include "ops/elementwise/binary_ops.def"
#include "ops/elementwise/unary_ops.def"
#undef WEFT_UNARY_OP
#undef WEFT_BINARY_OP
#undef WEFT_CASE
    case Opcode::k_where: return a != 0 ? b : c;
    case Opcode::k_clip: return smaller(larger(a, b), c);
    case Opcode::k_cast: break;
  }
  return a;
}

/// As the node's own output would have held it.
WEFT_HOST_DEVICE float rounded(float x, DType dtype) {
  if (dtype == DType::kBool) return x != 0 ? 1 : 0;
  return rounded_to(dtype, x);
}

struct Port {
  WEFT_HOST_DEVICE float load(int64_t at) const {
    if (dtype == DType::kFloat32) return static_cast<const float*>(data)[at];
    if (dtype == DType::kBool) return static_cast<const bool*>(data)[at] ? 1 : 0;
    return dtype == DType::kFloat16 ? widen(static_cast<const Float16*>(data)[at])
                                    : widen(static_cast<const BFloat16*>(data)[at]);
  }

  WEFT_HOST_DEVICE void store(int64_t at, float x) const {
    if (dtype == DType::kFloat32) static_cast<float*>(data)[at] = x;
    if (dtype == DType::kBool) static_cast<bool*>(data)[at] = x != 0;
    if (dtype == DType::kFloat16) static_cast<Float16*>(data)[at] = narrow<Float16>(x);
    if (dtype == DType::kBFloat16) static_cast<BFloat16*>(data)[at] = narrow<BFloat16>(x);
  }

  void* data;  ///< Null if this walk does not touch it.
  DType dtype;
};

/// Each input has the register of its port's number, and the results have those after.
struct Interpreter {
  WEFT_HOST_DEVICE void operator()(int64_t element) const {
    const auto at = layout.locate(element);
    float registers[kMaxProgramOperands + PointwiseProgram::kMostSteps];
    WEFT_UNROLLED
    for (int port = 1; port < kMaxProgramOperands; ++port) {
      if (port >= first_input && ports[port].data != nullptr) registers[port] = ports[port].load(at[port]);
    }
    WEFT_NOT_UNROLLED
    for (int index = 0; index < instruction_count; ++index) {
      const Instruction& instruction = instructions[index];
      const auto operand = [&](int i) {
        return instruction.operands[i] == kLiteral ? instruction.literals[i]
                                                   : registers[instruction.operands[i]];
      };
      const float y = rounded(compute(instruction, operand(0), operand(1), operand(2)), instruction.dtype);
      registers[instruction.result] = y;
      if (instruction.output != kNoPort) ports[instruction.output].store(at[instruction.output], y);
    }
  }

  StridedLayoutOf<kMaxProgramOperands> layout;
  Port ports[kMaxProgramOperands];
  int first_input;
  int instruction_count;
  Instruction instructions[PointwiseProgram::kMostSteps];
};
static_assert(sizeof(Interpreter) < 32000, "the limit on a kernel's parameters, since CUDA 12.1");

template <class Functor>
Instruction with_functor(Opcode opcode, const Attributes& attrs) {
  Instruction instruction{.opcode = opcode};
  const auto f = functor::make<Functor>(attrs);
  static_assert(sizeof f <= sizeof instruction.functor);
  if constexpr (!std::is_empty_v<Functor>) std::memcpy(instruction.functor, &f, sizeof f);
  return instruction;
}

Instruction instruction_for(const PointwiseProgram::Step& step) {
  const std::string_view op = step.op->name;
#define WEFT_UNARY_OP(name, Functor, ...) \
  if (op == #name) return with_functor<functor::Functor>(Opcode::k_##name, step.attrs);
#define WEFT_BINARY_OP(name, Functor, ...) WEFT_UNARY_OP(name, Functor, )
#include "ops/elementwise/binary_ops.def"
#include "ops/elementwise/unary_ops.def"
#undef WEFT_UNARY_OP
#undef WEFT_BINARY_OP
  if (op == "clip") return {.literals = {0, -INFINITY, INFINITY}, .opcode = Opcode::k_clip};
  require(op == "where" || op == "cast", ErrorCode::kUnsupported, op, " has no opcode on the GPU");
  return {.opcode = op == "where" ? Opcode::k_where : Opcode::k_cast};
}

class Pointwise final : public Kernel {
 public:
  explicit Pointwise(const KernelContext& c) : program_(c.attrs().at("program").as_program()) {
    for (const auto& step : program_.steps()) {
      const int value = program_.first_result() + static_cast<int>(instructions_.size());
      Instruction& instruction = instructions_.emplace_back(instruction_for(step));
      instruction.dtype = program_.dtype(value);
      require(kGpuProgramTypes.contains(instruction.dtype), ErrorCode::kUnsupported,
              "no program on the GPU holds ", instruction.dtype);
      instruction.result = register_of(value);
      instruction.output = kNoPort;
      for (size_t i = 0; i < kMostOperands; ++i) {
        const int operand = i < step.operands.size() ? step.operands[i] : PointwiseProgram::kAbsent;
        const Tensor* literal = program_.literal(operand);
        if (literal != nullptr) instruction.literals[i] = Port{literal->bytes(), literal->dtype()}.load(0);
        instruction.operands[i] =
            literal != nullptr || operand == PointwiseProgram::kAbsent ? kLiteral : register_of(operand);
      }
    }
    for (int index = 0; index < program_.output_count(); ++index)
      instructions_[program_.outputs()[index] - program_.first_result()].output =
          static_cast<int8_t>(1 + index);
  }

  void run(KernelContext& c) override {
    for_each_walk(program_, c.inputs(), c.outputs(),
                  [&](WalkOperands operands, PointwiseProgram::OutputSet wanted) {
                    Interpreter body{.layout = simplify_layout<kMaxProgramOperands>(operands),
                                     .first_input = register_of(0)};
                    for (size_t k = 0; k < operands.size(); ++k)
                      body.ports[k] = {operands[k]->bytes(), operands[k]->dtype()};
                    for (int step = 0; step < std::ssize(instructions_); ++step) {
                      if ((program_.outputs_of(program_.first_result() + step) & wanted) != 0)
                        body.instructions[body.instruction_count++] = instructions_[step];
                    }
                    launch(queue_of(c), operands[0]->size(), body);
                  });
  }

 private:
  int8_t register_of(int value) const {
    return static_cast<int8_t>(value < program_.input_count()
                                   ? 1 + program_.output_count() + value
                                   : kMaxProgramOperands + value - program_.first_result());
  }

  const PointwiseProgram& program_;
  std::vector<Instruction> instructions_;
};

}  // namespace

WEFT_CUDA_KERNELS(pointwise) { table.add<Pointwise>("pointwise", kGpuProgramTypes); }

}  // namespace weft::cuda
