#include "ops/core/op.h"

#include "ops/core/loops/strided.h"

namespace weft {
namespace {

ElementLoop loop_of_call(const KernelContext& c) {
  LoopRequest request{c.attrs(), c.output().dtype()};
  for (int i = 0; i < c.input_count(); ++i) request.inputs[i] = {c.dtype(i), c.input(i).size() == 1};
  return c.op().element_loop(request);
}

class PointwiseKernel final : public Kernel {
 public:
  explicit PointwiseKernel(const KernelContext& c) : loop_(loop_of_call(c)) {}
  void run(KernelContext& c) override { for_each_run(c.output(), c.inputs(), c.workers(), loop_); }

 private:
  ElementLoop loop_;
};

}  // namespace

const AttrDef* OpDef::find_attr(std::string_view attr_name) const {
  for (const AttrDef& attr : attrs) {
    if (attr.name == attr_name) return &attr;
  }
  return nullptr;
}

int OpDef::required_output_count() const {
  int count = 0;
  for (const Port& port : outputs) count += port.arity == Port::Arity::kOptional ? 0 : 1;
  return count;
}

OpBuilder& OpBuilder::doc(std::string_view text) {
  op_.doc = text;
  return *this;
}

OpBuilder& OpBuilder::types(TypeVariable variable, TypeSet allowed) {
  op_.types[variable] = allowed;
  return *this;
}

OpBuilder& OpBuilder::input(std::string_view name, TypeRule type) {
  op_.inputs.push_back({std::string(name), type});
  return *this;
}

OpBuilder& OpBuilder::optional_input(std::string_view name, TypeRule type) {
  op_.inputs.push_back({std::string(name), type, Port::Arity::kOptional});
  return *this;
}

OpBuilder& OpBuilder::variadic_input(std::string_view name, TypeRule type, int minimum) {
  op_.inputs.push_back({std::string(name), type, Port::Arity::kVariadic, minimum});
  return *this;
}

OpBuilder& OpBuilder::output(std::string_view name, TypeRule type) {
  op_.outputs.push_back({std::string(name), type});
  return *this;
}

OpBuilder& OpBuilder::optional_output(std::string_view name, TypeRule type) {
  op_.outputs.push_back({std::string(name), type, Port::Arity::kOptional});
  return *this;
}

OpBuilder& OpBuilder::variadic_output(std::string_view name, TypeRule type) {
  op_.outputs.push_back({std::string(name), type, Port::Arity::kVariadic});
  return *this;
}

OpBuilder& OpBuilder::attr(std::string_view name, Attribute default_value) {
  const AttrType type = default_value.type();
  op_.attrs.push_back({std::string(name), type, std::move(default_value), false, {}});
  return *this;
}

OpBuilder& OpBuilder::attr(std::string_view name, AttrType type, Attribute default_value) {
  default_value = default_value.converted_to(type);
  op_.attrs.push_back({std::string(name), type, std::move(default_value), false, {}});
  return *this;
}

OpBuilder& OpBuilder::required_attr(std::string_view name, AttrType type) {
  op_.attrs.push_back({std::string(name), type, std::nullopt, true, {}});
  return *this;
}

OpBuilder& OpBuilder::optional_attr(std::string_view name, AttrType type) {
  op_.attrs.push_back({std::string(name), type, std::nullopt, false, {}});
  return *this;
}

OpBuilder& OpBuilder::choice_attr(std::string_view name, std::initializer_list<std::string_view> choices) {
  op_.attrs.push_back({std::string(name), AttrType::kString, Attribute(*choices.begin()), false, choices});
  return *this;
}

OpBuilder& OpBuilder::subgraphs(int count) {
  op_.subgraph_count = count;
  return *this;
}

OpBuilder& OpBuilder::shape(Dims (*function)(ShapeContext&)) {
  op_.single_shape = function;
  return *this;
}

OpBuilder& OpBuilder::shape(void (*function)(ShapeContext&)) {
  op_.shapes = function;
  return *this;
}

OpBuilder& OpBuilder::flops(double (*function)(const ShapeContext&)) {
  op_.flops = function;
  return *this;
}

OpBuilder& OpBuilder::cpu(void (*kernel)(KernelContext&)) {
  op_.cpu = {kernel, nullptr};
  return *this;
}

OpBuilder& OpBuilder::view(std::optional<View> (*function)(const ViewRequest&)) {
  op_.view = function;
  op_.strided = true;
  return *this;
}

OpBuilder& OpBuilder::strided() {
  op_.strided = true;
  return *this;
}

OpBuilder& OpBuilder::widens_halves() {
  op_.widens_halves = true;
  return *this;
}

OpBuilder& OpBuilder::dynamic() {
  op_.dynamic = true;
  return *this;
}

OpBuilder& OpBuilder::stateful() {
  op_.stateful = true;
  return *this;
}

OpBuilder& OpBuilder::internal() {
  op_.internal = true;
  return *this;
}

OpBuilder& OpBuilder::reads_only_shape() {
  op_.reads_only_shape = true;
  op_.strided = true;
  return *this;
}

OpBuilder& OpBuilder::in_place(int input) {
  op_.in_place_input = input;
  return *this;
}

OpBuilder& OpBuilder::pointwise() {
  op_.pointwise = true;
  return *this;
}

OpBuilder& OpBuilder::pointwise(ElementLoop (*loop)(const LoopRequest&)) {
  op_.element_loop = loop;
  return pointwise().shape(broadcast_shape).strided().writes_strided().in_place().cpu<PointwiseKernel>();
}

OpBuilder& OpBuilder::commutative() {
  op_.commutative = true;
  return *this;
}

OpBuilder& OpBuilder::along(NamedAxes axes) {
  op_.named_axes = axes;
  return *this;
}

OpBuilder& OpBuilder::axis_flow(AxisFlow (*function)(const ShapeContext&, int axis)) {
  op_.axis_flow = function;
  return *this;
}

OpBuilder& OpBuilder::joins() {
  op_.joins = true;
  return strided().writes_strided();
}

OpBuilder& OpBuilder::grows(Growth growth) {
  op_.growth = growth;
  return strided();
}

OpBuilder& OpBuilder::writes_strided(bool (*accepts)(const StridedOutput&)) {
  op_.writes_strided = accepts;
  return *this;
}

OpBuilder& OpBuilder::epilogue(bool (*adds_residual)(const Attributes&)) {
  op_.takes_epilogue = true;
  op_.adds_residual = adds_residual;
  return *this;
}

OpBuilder& OpBuilder::prologue() {
  op_.takes_prologue = true;
  return *this;
}

}  // namespace weft
