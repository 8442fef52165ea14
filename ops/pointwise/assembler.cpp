// Makes a Tape: finds the loop of each step, joins pairs of steps, and gives each value a place.
#include <algorithm>
#include <utility>

#include "ops/pointwise/tape.h"
#include "ops/simd/math/elementwise.h"

namespace weft {

class Tape::Assembler {
 public:
  Assembler(Tape& tape, const PointwiseProgram& program)
      : tape_(tape), program_(program), values_(program.first_result() + program.steps().size()) {}

  void assemble() {
    place_ports_and_literals();
    for (const PointwiseProgram::Step& step : program_.steps()) {
      for (const int operand : step.operands) {
        if (operand != kAbsent) ++values_[operand].reads;
      }
    }
    // Backwards, so that the last step of a chain is sure of a partner.
    for (int value = static_cast<int>(values_.size()) - 1; value >= program_.first_result(); --value) {
      if (!values_[value].is_absorbed && !take_pair_before_relu(value) && !take_partner(value))
        take_alone(value);
    }
    tape_.instructions_.reserve(program_.steps().size());
    for (int value = program_.first_result(); value < std::ssize(values_); ++value) {
      if (!values_[value].is_absorbed) emit(value);
    }
  }

 private:
  static constexpr int kAbsent = PointwiseProgram::kAbsent;
  using Operands = std::array<int, kMaxOperands - 1>;

  struct Value {
    int place = -1;
    int reads = 0;             ///< By the instructions that are yet to come.
    bool is_absorbed = false;  ///< Into the loop of its one reader.
    ElementLoop loop;
    Operands operands{kAbsent, kAbsent, kAbsent};
  };

  const PointwiseProgram::Step& step_of(int value) const {
    return program_.steps()[value - program_.first_result()];
  }
  int bytes_of(int value) const { return static_cast<int>(element_size(program_.dtype(value))); }

  void place_ports_and_literals() {
    std::vector<Place>& places = tape_.places_;
    places.reserve(values_.size() + 2);
    for (int port = 0; port < tape_.port_count_; ++port) {
      const bool is_output = port < program_.output_count();
      const int value = is_output ? program_.outputs()[port] : port - program_.output_count();
      values_[value].place = port;
      places.push_back(
          {.element_bytes = bytes_of(value), .outputs = is_output ? 1U << port : program_.outputs_of(value)});
    }
    places.emplace_back();
    for (int value = program_.input_count(); value < program_.first_result(); ++value) {
      values_[value].place = static_cast<int>(places.size());
      places.push_back({bytes_of(value), program_.literal(value)->bytes()});
    }
  }

  void take_alone(int value) {
    const PointwiseProgram::Step& step = step_of(value);
    LoopRequest request{step.attrs, program_.dtype(value)};
    for (size_t i = 0; i < step.operands.size(); ++i) {
      const int operand = values_[value].operands[i] = step.operands[i];
      if (operand != kAbsent)
        request.inputs[i] = {program_.dtype(operand), program_.literal(operand) != nullptr};
    }
    values_[value].loop = step.op->element_loop(request);
  }

  /// Whether the loop of its one reader could compute it on the way, in float32.
  bool is_absorbable(int value) const {
    return value >= program_.first_result() && values_[value].reads == 1 && values_[value].place < 0 &&
           program_.dtype(value) == DType::kFloat32;
  }

  bool take_pair_before_relu(int value) {
    const int operand = step_of(value).operands[0];
    if (step_of(value).op->name != "relu" || !is_absorbable(operand) || !take_partner(operand, true))
      return false;
    values_[value].loop = values_[operand].loop;
    values_[value].operands = values_[operand].operands;
    values_[operand].is_absorbed = true;
    return true;
  }

  bool take_partner(int value, bool then_relu = false) {
    const PointwiseProgram::Step& outer = step_of(value);
    for (size_t side = 0; side < outer.operands.size(); ++side) {
      const int operand = outer.operands[side];
      if (!is_absorbable(operand)) continue;
      const PointwiseProgram::Step& inner = step_of(operand);
      const ElementLoop loop = simd::paired_loop(inner.op->name, program_.dtype(inner.operands[0]),
                                                 outer.op->name, outer.op->commutative ? 0 : side, then_relu);
      if (!loop.defined()) continue;
      auto* next = std::ranges::copy(inner.operands, values_[value].operands.begin()).out;
      if (outer.operands.size() > 1) *next = outer.operands[1 - side];
      values_[value].loop = loop;
      values_[operand].is_absorbed = true;
      return true;
    }
    return false;
  }

  int take_register(int bytes) {
    std::vector<Place>& places = tape_.places_;
    const auto found =
        std::ranges::find(free_registers_, bytes, [&](int place) { return places[place].element_bytes; });
    if (found != free_registers_.end()) {
      const int place = *found;
      free_registers_.erase(found);
      return place;
    }
    places.push_back({.element_bytes = bytes,
                      .offset = std::exchange(tape_.register_bytes_, tape_.register_bytes_ + bytes)});
    return static_cast<int>(places.size()) - 1;
  }

  void emit(int value) {
    Value& result = values_[value];
    Instruction instruction{
        .loop = result.loop, .outputs = program_.outputs_of(value), .step = value - program_.first_result()};
    for (size_t i = 0; i < result.operands.size(); ++i) {
      const int operand = result.operands[i];
      const int place = operand == kAbsent ? tape_.port_count_ : values_[operand].place;
      instruction.places[i + 1] = static_cast<int16_t>(place);
      if (tape_.places_[place].offset >= 0 && --values_[operand].reads == 0) free_registers_.push_back(place);
    }
    if (result.place < 0) result.place = take_register(bytes_of(value));
    instruction.places[0] = static_cast<int16_t>(result.place);
    for (const int place : instruction.places)
      instruction.ports |= place < tape_.port_count_ ? 1U << place : 0;
    tape_.instructions_.push_back(instruction);
  }

  Tape& tape_;
  const PointwiseProgram& program_;
  std::vector<Value> values_;
  std::vector<int> free_registers_;
};

Tape::Tape(const PointwiseProgram& program)
    : program_(&program), port_count_(program.output_count() + program.input_count()) {
  Assembler(*this, program).assemble();
}

}  // namespace weft
