// Everything that an op's source file needs. docs/adding-an-op.md walks through one.
#pragma once

#include <initializer_list>
#include <string_view>

#include "ops/core/op_def.h"
#include "ops/core/tensor/type_lists.h"

/// Declares the op `name`; the braces that follow fill in `op`, an OpBuilder. Write it at the start of a
/// line, in namespace weft: the build lists every line of the form WEFT_..._OP(name, and registers those ops.
/// So a family's own macro, such as WEFT_UNARY_OP(name, ...), may expand to this one.
#define WEFT_DECLARE_OP(name) void declare_op_##name(::weft::OpBuilder& op)

namespace weft {

class OpBuilder {
 public:
  explicit OpBuilder(OpDef& op) : op_(op) {}

  /// One or two sentences for `weft ops` and the op reference, attributes included.
  OpBuilder& doc(std::string_view text);

  /// The dtypes that a variable may take.
  OpBuilder& types(TypeVariable variable, TypeSet allowed);
  OpBuilder& input(std::string_view name, TypeRule type);
  OpBuilder& optional_input(std::string_view name, TypeRule type);
  OpBuilder& variadic_input(std::string_view name, TypeRule type, int minimum = 1);
  OpBuilder& output(std::string_view name, TypeRule type);
  /// Nodes leave out optional outputs from the end only: see KernelContext::output_count.
  OpBuilder& optional_output(std::string_view name, TypeRule type);
  OpBuilder& variadic_output(std::string_view name, TypeRule type);

  /// An attribute that has the type of its default.
  OpBuilder& attr(std::string_view name, Attribute default_value);
  OpBuilder& attr(std::string_view name, AttrType type, Attribute default_value);
  OpBuilder& required_attr(std::string_view name, AttrType type);
  /// An attribute that may be absent: see Attributes::has.
  OpBuilder& optional_attr(std::string_view name, AttrType type);
  /// A string attribute limited to `choices`, the first being its default.
  OpBuilder& choice_attr(std::string_view name, std::initializer_list<std::string_view> choices);
  OpBuilder& subgraphs(int count);

  /// The shape function: it returns the shape of the only output, or sets each output's.
  OpBuilder& shape(Dims (*function)(ShapeContext&));
  OpBuilder& shape(void (*function)(ShapeContext&));
  /// The floating-point operations of one call, for `inspect` and `profile`. Default: one per output element.
  OpBuilder& flops(double (*function)(const ShapeContext&));

  OpBuilder& cpu(void (*kernel)(KernelContext&));
  /// A kernel with state: a Kernel that is constructed from a KernelContext&.
  template <class KernelClass>
  OpBuilder& cpu() {
    op_.cpu.make = [](KernelContext& c) -> std::unique_ptr<Kernel> {
      return std::make_unique<KernelClass>(c);
    };
    return *this;
  }
  /// A kernel whose attributes are parsed once for each plan, by `Settings(const KernelContext&)`.
  template <class Settings, void (*kKernel)(KernelContext&, const Settings&)>
  OpBuilder& cpu() {
    class Parsed final : public Kernel {
     public:
      explicit Parsed(const KernelContext& c) : settings_(c) {}
      void run(KernelContext& c) override { kKernel(c, settings_); }

     private:
      Settings settings_;
    };
    return cpu<Parsed>();
  }
  /// In place of a kernel: the outputs alias the one input. A function that returns nothing is asked again on
  /// a dense copy.
  OpBuilder& view(std::optional<View> (*function)(const ViewRequest&));

  /// The kernel takes inputs of any strides. Without this, strided inputs are copied to dense ones first.
  OpBuilder& strided();
  /// The CPU kernel has no half types: float16 and bfloat16 inputs reach it as float32, and outputs are
  /// narrowed afterwards.
  OpBuilder& widens_halves();
  /// Output shapes depend on the data, so the kernel allocates its outputs. Such a node ends a plan.
  OpBuilder& dynamic();
  /// Equal inputs may give different outputs: never folded or merged.
  OpBuilder& stateful();
  /// Made only by graph passes: not listed, not accepted from users' graphs, free to change.
  OpBuilder& internal();
  /// The kernel looks at its input's shape and not at its elements, so it runs when a plan is made.
  OpBuilder& reads_only_shape();
  /// The first output may be the very memory of this input, if that is dense, has the same shape and
  /// element size, and is not needed again.
  OpBuilder& in_place(int input = OpDef::kAnyInput);

  // The op's algebra. Passes and the planner go by this, and know no lists of ops.

  /// Each element of an output follows from the same element of each input, and all inputs broadcast.
  OpBuilder& pointwise();
  /// The same, with the loop that computes it. That also gives the op its shape function and its kernel, and
  /// lets it fuse.
  OpBuilder& pointwise(ElementLoop (*loop)(const LoopRequest&));
  /// Its two inputs may trade places.
  OpBuilder& commutative();
  /// It works along some axes of its first input, or of all that share that port, and treats the others
  /// alike.
  OpBuilder& along(NamedAxes axes);
  /// For an op that does something else with the axes of its first input, such as sliding a window.
  OpBuilder& axis_flow(AxisFlow (*function)(const ShapeContext&, int axis));
  /// Its output is its inputs end to end, `along` its axis if it has several. The planner may have one
  /// written straight to its place, which the kernel must then leave alone.
  OpBuilder& joins();
  /// Its output starts with its first input, as a KV cache does with its past. The CPU kernel takes an output
  /// with gaps after each run of that axis, which may lie where the input does.
  OpBuilder& grows(Growth growth);
  /// The kernels can write an output of any strides, or of those that `accepts`.
  OpBuilder& writes_strided(bool (*accepts)(const StridedOutput&) = [](const StridedOutput&) {
    return true;
  });
  /// The CPU kernel can run a pointwise program on float32 results that are still in the cache, and perhaps
  /// add a residual before that: see ops/pointwise/epilogue.h. Their inputs follow the op's own.
  OpBuilder& epilogue(bool (*adds_residual)(const Attributes&) = nullptr);
  /// The CPU kernel can compute its one input by a pointwise program, whose inputs the node then has.
  OpBuilder& prologue();

 private:
  OpDef& op_;
};

}  // namespace weft
