// Every CUDA kernel against the CPU's: on the registry's samples, and on shapes that reach each of its paths.
#include <cmath>

#include "ops/core/registry.h"
#include "ops/core/tensor/type_lists.h"
#include "runtime/device/open_gpu.h"
#include "tests/cuda/device.h"

namespace weft::testing {
namespace {

class Kernels : public OnGpu {
 protected:
  void TearDown() override {
    for (const Sample& sample : s.calls()) {
      Sample loosened = sample;
      const auto is_half = [](const Tensor& input) { return kHalfTypes.contains(input.dtype()); };
      if (std::any_of(sample.inputs.begin(), sample.inputs.end(), is_half)) loosened.tolerance = 1e-2;
      EXPECT_TRUE(matches_cpu(loosened));
    }
  }

  Samples s;  // Those that a test adds are compared as it ends.
};

constexpr DType kFloats[] = {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64};

// Ops that need no kernel: views, shape arithmetic, those of the CPU's packed layouts, dynamic ones, and
// those of strings, whose text is in host memory.
bool needs_kernel(const OpDef& op) {
  return op.view == nullptr && !op.reads_only_shape && !op.internal && !op.dynamic &&
         op.subgraph_count == 0 && op.outputs[0].type.kind != TypeRule::Kind::kAnyValue &&
         op.family != "control" && op.name != "equalStrings";
}

std::vector<std::string> ops_with_kernels() {
  std::vector<std::string> names;
  const std::vector<std::string_view> offered = cuda_op_names();
  for (const OpDef* op : all_ops()) {
    if (needs_kernel(*op) || std::ranges::count(offered, op->name) > 0) names.push_back(op->name);
  }
  return names;
}

// A test for each op, so that one can be run alone.
class Op : public Kernels, public ::testing::WithParamInterface<std::string> {};

TEST_P(Op, MatchesTheCpu) {
  int tested = 0;
  for (const Sample& sample : all_samples().calls()) {
    if (sample.op != GetParam() || !has_kernel(sample)) continue;
    EXPECT_TRUE(matches_cpu(sample));
    ++tested;
  }
  EXPECT_GT(tested, 0) << "it has no kernel, or no sample";
}

TEST_P(Op, MatchesTheCpuInHalfPrecision) {
  for (Sample sample : all_samples().calls()) {
    if (sample.op != GetParam() || sample.inputs.empty() || sample.inputs[0].dtype() != DType::kFloat32)
      continue;
    for (Tensor& input : sample.inputs) {
      if (input.defined() && input.dtype() == DType::kFloat32)
        input = evaluate("cast", {input}, {{"dtype", DType::kFloat16}});
    }
    if (fails_with([&] { graph_of(sample); }, {})) continue;  // The op takes no halves.
    s.add(sample.op, sample.inputs, sample.attrs, sample.output_count);
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Op, ::testing::ValuesIn(ops_with_kernels()),
                         [](const auto& op) { return op.param; });

TEST_F(Kernels, ElementwiseVectorsTailsAndBroadcasts) {
  for (const DType dtype :
       {DType::kInt8, DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kComplex64}) {
    for (const int64_t size : {1, 7, 8, 9, 6200}) s.add("neg", {s.tensor(dtype, {size}, -9, 9)});
    for (const Shape& shape : {Shape{}, Shape{16}, Shape{5, 1}, Shape{3, 1, 16}}) {
      s.add("sub", {s.tensor(dtype, {3, 5, 16}, -9, 9), s.tensor(dtype, shape, -9, 9)});
      s.add("equal", {s.tensor(dtype, shape, 0, 1), s.tensor(dtype, {3, 5, 16}, 0, 1)});
    }
  }
  const Tensor specials = f32({8}, {NAN, INFINITY, -INFINITY, -0.0, 0, 1e-40, 3e38, -1});
  for (const char* op : {"sgnbit", "isNan", "isInf", "relu", "sign", "tanh", "sigmoid", "exp", "sqrt"})
    s.add(op, {specials});
}

TEST_F(Kernels, CastsBetweenAllTypes) {
  for (int from = 1; from <= static_cast<int>(DType::kComplex128); ++from) {
    for (int to = 1; to <= static_cast<int>(DType::kComplex128); ++to)
      s.add("cast", {s.tensor(static_cast<DType>(from), {19}, -300, 300)},
            {{"dtype", static_cast<DType>(to)}});
  }
  s.add("cast", {f32({6}, {65519, 65520, 6e-8, 2.9e-8, 1 + 0x1p-11, -0.0})}, {{"dtype", DType::kFloat16}})
      .tolerance = 0;
  s.add("bitcast", {s.tensor(DType::kInt8, {9}, -2, 2)}, {{"dtype", DType::kBool}});
}

TEST_F(Kernels, TransposingCopiesOfEveryElementSize) {
  for (const DType dtype :
       {DType::kUInt8, DType::kInt16, DType::kFloat32, DType::kComplex64, DType::kComplex128}) {
    for (const Shape& shape : {Shape{64, 128}, Shape{65, 131}, Shape{13, 3, 2, 70}, Shape{200, 3}})
      s.add("flatten", {s.tensor(dtype, {3}, 0, 99), s.tensor(dtype, shape, 0, 99)}, {{"order", "f"}})
          .tolerance = 0;
  }
  s.add("flatten", {s.floats({5}), s.floats({600, 500})}).tolerance = 0;
}

TEST_F(Kernels, ReductionsOfEveryAspect) {
  for (const Shape& shape : {Shape{1, 40000}, Shape{20000, 3}, Shape{3, 9000}, Shape{700, 70}, Shape{1, 1}}) {
    for (const int64_t axis : {0, 1}) {
      s.add("reduceSum", {s.floats(shape)}, {{"axes", Ints{axis}}});
      s.add("argMax", {s.tensor(DType::kInt16, shape, 0, 9)}, {{"axis", axis}, {"last", axis == 0}});
    }
  }
  s.add("cumSum", {s.floats({9001})}, {{"reverse", true}});
  s.add("argMin", {f32({2, 4}, {1, NAN, 0, NAN, 2, 1, 1, 3})}, {{"axis", 1}});
  s.add("reduceMax", {f32({2, 3}, {1, NAN, 0, -INFINITY, -INFINITY, -INFINITY})}, {{"axes", Ints{1}}});
  s.add("nrm2", {s.tensor(DType::kFloat64, {99}, 1e200, 2e200)});
  s.add("dot", {s.tensor(DType::kFloat16, {99}), s.tensor(DType::kFloat16, {99})});
  s.add("asum", {s.floats({0})});
  EXPECT_DOUBLE_EQ(*run({"nrm2", {f64({2}, {3e-200, 4e-200})}}).data<double>(), 5e-200);
}

TEST_F(Kernels, ProductsInEveryOrientation) {
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32, DType::kComplex128}) {
    const auto any = [&](const Shape& shape) { return s.tensor(dtype, shape); };
    for (const std::string_view a : {"N", "T", "C"}) {
      for (const std::string_view b : {"N", "T", "C"}) {
        s.add("gemm",
              {any(a == "N" ? Shape{2, 3, 5} : Shape{2, 5, 3}), any(b == "N" ? Shape{5, 4} : Shape{4, 5}),
               any({3, 1})},
              {{"transA", a}, {"transB", b}, {"alpha", -0.5}, {"beta", 2}});
      }
      s.add("gemv", {any({4, 4}), any({4})}, {{"trans", a}});
    }
    s.add("matmul", {any({2, 1, 3, 1, 5}), any({4, 1, 5, 1})});
    s.add("matmul", {any({6, 1, 5}), any({5, 3})});
    s.add("matmul", {any({2, 3, 0}), any({0, 4})});
  }
  const Tensor nans = f32({2, 2}, {NAN, NAN, NAN, NAN});
  s.add("gemm", {s.floats({2, 3}), s.floats({3, 2}), nans}, {{"beta", 0}});
  s.add("gemm", {nans, nans, s.floats({2})}, {{"alpha", 0}});
}

// With TF32's ten bits, each of these products would be off by 2^-12.
TEST_F(Kernels, Float32IsNotRoundedToTf32) {
  const auto filled = [](const Shape& shape) {
    return f32(shape, Floats(element_count(shape), 1 + 0x1p-12));
  };
  s.add("gemm", {filled({128, 64}), filled({64, 128})}).tolerance = 2e-5;
  s.add("conv", {filled({1, 64, 16, 16}), filled({64, 64, 1, 1})}).tolerance = 2e-5;
}

TEST_F(Kernels, Tf32IsUsedWhereItIsAllowed) {
  gpu_ = open_gpu(0, {.tf32 = true});
  if (list_gpus()[0].major < 8) return;
  const Tensor x = f32({512, 512}, Floats(512 * 512, 1 + 0x1p-12));
  EXPECT_EQ(*run({"gemm", {x, x}}).data<float>(), 512);
}

TEST_F(Kernels, FourierTransformsAlongEveryAxis) {
  const Tensor x = s.floats({11, 6, 9});
  const Tensor z = s.tensor(DType::kComplex64, {11, 6, 9});
  for (const int axis : {0, 1, 2}) {
    for (const int n : {1, 4, 15}) {
      const Attributes attrs{{"axis", axis}, {"n", n}};
      for (const char* op : {"fft", "rfft", "irfft"}) s.add(op, {x}, attrs);
      for (const char* op : {"ifft", "irfft"}) s.add(op, {z}, attrs);
    }
  }
  s.add("rfft", {s.tensor(DType::kFloat16, {3, 16})});
  s.add("fft", {s.floats({3, 0})}, {{"n", 4}});
  for (const int64_t n : {8192, 16384})
    s.add("irfft", {s.tensor(DType::kComplex64, {2, n / 2 + 1})}, {{"norm", "ortho"}});
}

TEST_F(Kernels, WindowsWithEveryKindOfPadding) {
  for (const DType dtype : kFloats) {
    const auto any = [&](const Shape& shape) { return s.tensor(dtype, shape); };
    for (const Ints& pads : {Ints{0, 0, 0, 0}, Ints{1, 1, 1, 1}, Ints{0, 1, 2, 0}, Ints{2, 2, 0, 1}}) {
      const Attributes window{{"pads", pads}, {"strides", Ints{2, 1}}};
      s.add("conv", {any({2, 4, 8, 7}), any({6, 2, 3, 3}), any({6})}, Attributes(window).set("groups", 2));
      s.add("convTranspose", {any({2, 4, 4, 5}), any({4, 3, 3, 3}), any({3})}, window);
      const Attributes pool = Attributes(window).set("kernel", Ints{3, 3});
      s.add("maxPool", {any({2, 3, 8, 7})}, pool);
      for (const char* divisor : {"inside", "padded", "kernel"})
        s.add("averagePool", {any({2, 3, 8, 7})}, Attributes(pool).set("divisor", divisor));
    }
    s.add("batchNorm", {any({2, 3}), any({3}), any({3}), any({3}), s.tensor(dtype, {3}, 1, 2)});
  }
  s.add("convTranspose", {s.floats({1, 2, 5}), s.floats({2, 3, 2})},
        {{"strides", Ints{3}}, {"outputShape", Ints{20}}});
  s.add("convTranspose", {s.floats({1, 2, 3, 2, 3}), s.floats({2, 1, 2, 2, 2})},
        {{"dilations", Ints{2, 1, 1}}});
  s.add("conv", {s.floats({1, 0, 5}), s.floats({2, 0, 3}), s.floats({2})});
  s.add("maxPool", {s.floats({1, 2, 9})}, {{"kernel", Ints{2}}});
  s.add("maxPool", {s.tensor(DType::kInt8, {1, 2, 4, 5, 6}, -9, 9)},
        {{"kernel", Ints{2, 3, 2}}, {"order", "f"}}, 2);
  s.add("averagePool", {s.floats({1, 2, 4, 5, 6})}, {{"kernel", Ints{2, 3, 2}}});
}

TEST_F(Kernels, RowsOfEveryLength) {
  for (const DType dtype : kFloats) {
    for (const int64_t n : {1, 33, 384, 2500}) {
      const auto any = [&](const Shape& shape) { return s.tensor(dtype, shape, -4, 4); };
      const Tensor scores = any({5, n});
      s.add("softmax", {scores});
      // A long row's elements are all below the tolerance, so their sum is checked too.
      const Tensor shares = evaluate("cast", {run({"softmax", {scores}})}, {{"dtype", DType::kFloat32}});
      EXPECT_TRUE(close(evaluate("reduceSum", {shares}, {{"axes", Ints{1}}}).reshaped({5}),
                        f32({5}, Floats(5, 1)), 1e-2));
      s.add("layerNorm", {any({5, n}), any({n}), any({5, 1})});
    }
  }
  s.add("softmax", {f32({3, 2}, {-INFINITY, 0, 1e30, 1e30, NAN, 1})});
  s.add("layerNorm", {s.floats({2, 64}, 1e4, 1e4 + 1)}).tolerance = 1e-3;
}

TEST_F(Kernels, AttentionWithMasksAndSharedHeads) {
  for (const DType dtype : {DType::kFloat16, DType::kFloat32}) {
    const auto any = [&](const Shape& shape) { return s.tensor(dtype, shape); };
    s.add("attention", {any({2, 6, 5, 8}), any({2, 3, 150, 8}), any({1, 2, 150, 4}),
                        s.tensor(DType::kBool, {5, 150}, 0, 1)});
    s.add("attention", {any({3, 1, 8}), any({1, 7, 8}), any({7, 1}), any({2, 1, 4, 7})}, {{"scale", 0.3}});
    s.add("attention", {any({2, 3, 8}), any({2, 0, 8}), any({2, 0, 4})});
    for (const char* zero_rows : {"masked", "nan", "none"})
      s.add("attention", {any({4, 8}), any({4, 8}), any({4, 3})},
            {{"causal", true}, {"past", -2}, {"zeroRows", zero_rows}});
  }
}

TEST_F(Kernels, SparseEntriesOfEveryRange) {
  s.add("sortCooIndices", {s.tensor(DType::kInt64, {33001, 3}, -4e15, 4e15), s.floats({33001})}, {}, 2);
  s.add("sortCooIndices",
        {s.tensor(DType::kInt32, {33001, 15}, -1, 0), s.tensor(DType::kInt8, {33001}, -99, 99)}, {}, 2);
  s.add("sortCooIndices", {s.tensor(DType::kInt32, {33001, 2}, 7, 7), s.floats({33001})}, {}, 2);
  s.add("sortCooIndices", {s.tensor(DType::kInt32, {500, 3}, -3, 3), s.floats({500})}, {}, 2);
  s.add("sortCooIndices", {s.tensor(DType::kInt64, {5, 0}), s.floats({5})}, {}, 2);
  s.add("cooToCsr", {s.tensor(DType::kInt64, {0, 2}), s.floats({0})}, {{"shape", Ints{3, 2}}}, 3);
  s.add("cooToDense", {s.tensor(DType::kInt32, {40, 3}, 0, 1), s.tensor(DType::kFloat16, {40})},
        {{"shape", Ints{2, 3, 2}}});
  s.add("cooToDense", {s.tensor(DType::kInt32, {4, 0}), s.floats({4})}, {{"shape", Ints{}}});
  s.add("csrMatmul", {i32({3}, {0, 0, 0}), i32({0}, {}), s.floats({0}), s.floats({4})});
  for (const Shape& x : {Shape{2}, Shape{2, 1}, Shape{2, 5}}) {
    s.add("csrMatmul", {i32({3}, {0, 6, 9}), s.tensor(DType::kInt32, {9}, 0, 1),
                        s.tensor(DType::kComplex128, {9}), s.tensor(DType::kComplex128, x)});
  }
}

TEST_F(Kernels, ScattersAndSelectionsWithTies) {
  for (const DType dtype : {DType::kInt8, DType::kFloat32, DType::kInt64}) {
    const auto any = [&](const Shape& shape) { return s.tensor(dtype, shape, -3, 3); };
    for (const int64_t k : {0, 1, 7, 700}) {
      for (const bool largest : {false, true})
        s.add("topK", {any({2, 700, 3})}, {{"k", k}, {"axis", 1}, {"largest", largest}}, 2).tolerance = 0;
    }
    for (const char* reduction : {"none", "add", "max"}) {
      s.add("scatterNd", {any({3, 2}), s.tensor(DType::kInt32, {900, 1}, -3, 2), any({900, 2})},
            {{"reduction", reduction}});
      s.add("scatterElements", {any({3, 2}), s.tensor(DType::kInt64, {900, 1}, -3, 2), any({900, 1})},
            {{"reduction", reduction}});
    }
  }
  s.add("topK", {f32({6}, {1, NAN, -0.0, INFINITY, 0, NAN})}, {{"k", 6}}, 2).tolerance = 0;
  s.add("scatterNd", {s.floats({3, 2}), i32({0, 1}, {}), s.floats({0, 2})});
}

TEST_F(Kernels, FewQueriesAttendToALongCache) {
  for (const int64_t queries : {1, 8, 9}) {
    s.add("attention", {s.floats({2, 6, queries, 8}), s.floats({2, 3, 1100, 8}), s.floats({2, 3, 1100, 5})},
          {{"causal", true}, {"past", 1100 - queries}});
  }
}

TEST_F(Kernels, BadDataIsAnErrorThatNamesTheNode) {
  const Tensor x = s.floats({3, 2});
  const Attributes shape{{"shape", Ints{2, 2}}};
  EXPECT_ERROR(run({"gather", {x, i64({2}, {1, 3})}}), "node 'tested'", "element 1 of 'indices' is 3",
               "-3 to 2");
  EXPECT_ERROR(run({"gatherNd", {x, i32({1, 2}, {0, -3})}}), "is -3", "axis 1");
  EXPECT_ERROR(run({"gatherElements", {s.floats({0, 2}), i32({1, 2}, {0, 0})}}), "which is empty");
  EXPECT_ERROR(run({"scatterNd", {x, i32({1, 1}, {3}), s.floats({1, 2})}}), "node 'tested'", "is 3");
  EXPECT_ERROR(run({"scatterElements", {x, i32({1, 1}, {-4}), s.floats({1, 1})}}), "node 'tested'", "is -4");
  EXPECT_ERROR(run({"reverseSequence", {x, i64({2}, {1, 4})}}), "node 'tested'", "is 4");
  EXPECT_ERROR(run({"assert", {x, bools({2}, {1, 0})}, {{"message", "too cold"}}}), "too cold");
  EXPECT_ERROR(
      run({"roiPool", {s.floats({1, 1, 4, 4}), s.floats({1, 4}), i64({1}, {5})}, {{"size", Ints{1, 1}}}}),
      "node 'tested'", "5");
  EXPECT_ERROR(
      run({"rnn", {s.floats({2, 1, 1}), s.floats({1, 1, 1}), s.floats({1, 1, 1}), {}, i32({1}, {9})}}),
      "node 'tested'", "9");
  EXPECT_ERROR(
      run({"updateCache", {s.floats({1, 1, 2, 2}), s.floats({1, 1, 1, 2}), i64({1}, {7})}, {{"length", 3}}}),
      "node 'tested'", "7");
  const auto stump = [&](const Tensor& splits) {
    return run({"treeEnsemble",
                {x, splits, f32({2}, {NAN, NAN}), i32({2}, {0, 0}), f32({1, 1}, {1}), i32({1, 2}, {0, 0})}});
  };
  EXPECT_ERROR(stump(i32({2, 2}, {0, 1, 0, 0})), "node 'tested'", "cycle");
  EXPECT_ERROR(stump(i32({2, 2}, {0, 2, 0, 1})), "node 2");
  EXPECT_ERROR(stump(i32({2, 2}, {5, 1, 0, 1})), "feature 5");
  EXPECT_ERROR(run({"div", {i32({2}, {1, 2}), i32({2}, {1, 0})}}), "node 'tested'", "division by zero");
  EXPECT_ERROR(run({"pow", {i32({1}, {0}), i32({1}, {-1})}}), "negative power");
  EXPECT_ERROR(run({"cooToDense", {i32({1, 2}, {0, 2}), s.floats({1})}, shape}),
               "entry 0 has the index 2 on axis 1");
  EXPECT_ERROR(run({"cooToCsr", {i64({1, 2}, {-1, 0}), s.floats({1})}, shape, 3}), "the index -1 on axis 0");
  EXPECT_ERROR(run({"csrToCoo", {i32({4}, {0, 9, 1, 2}), i32({2}, {0, 1})}}), "element 2 of 'offsets' is 1");
  EXPECT_ERROR(run({"csrMatmul", {i32({2}, {0, 1}), i32({1}, {3}), s.floats({1}), x}}),
               "the index 3 on axis 1");
  EXPECT_ERROR(run({"csrMatmul", {i32({2}, {0, 7}), i32({1}, {0}), s.floats({1}), x}}), "'offsets' is 7");
}

}  // namespace
}  // namespace weft::testing
