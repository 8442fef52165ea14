#include "ops/core/op.h"
#include "ops/pointwise/walks.h"

namespace weft {
namespace {

const PointwiseProgram& program_of(const Attributes& attrs) { return attrs.at("program").as_program(); }

struct ProgramSettings {
  explicit ProgramSettings(const KernelContext& c) : tape(program_of(c.attrs())) {}

  Tape tape;
};

void run_pointwise(KernelContext& c, const ProgramSettings& settings) {
  run_program(settings.tape, c.inputs(), c.outputs(), c.workers());
}

void program_shapes(ShapeContext& c) {
  require(!program_of(c.attrs()).steps().empty(), "its program is empty");
  program_of(c.attrs()).infer(c.inputs(), c.outputs());
}

double program_flops(const ShapeContext& c) {
  return static_cast<double>(program_of(c.attrs()).steps().size()) *
         static_cast<double>(product(c.output().shape()).value());
}

}  // namespace

WEFT_DECLARE_OP(pointwise) {
  op.doc("Runs a `program` of pointwise ops, reading each input once and writing each output once.")
      .variadic_input("x", kAnyValue)
      .variadic_output("y", kAnyValue)
      .required_attr("program", AttrType::kProgram)
      .shape(program_shapes)
      .flops(program_flops)
      .internal()
      .strided()
      .writes_strided()
      .in_place()
      .cpu<ProgramSettings, run_pointwise>();
}

}  // namespace weft
