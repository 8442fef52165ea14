// Between the COO, CSR and dense forms of a tensor. CSR and dense meet by way of COO.
#include <algorithm>

#include "ops/index/blocks.h"
#include "ops/sparse/coo_sort.h"
#include "ops/sparse/entries.h"

namespace weft {
namespace {

Shape shape_attr(const Attributes& attrs) {
  const Shape shape(attrs.get_ints("shape"));
  require(std::ranges::none_of(shape, [](int64_t size) { return size < 0; }), "attribute 'shape' is ", shape,
          "; expected no negative size");
  return shape;
}

// No kernel runs for an empty output, so its entries are refused here.
Dims with_capacity_for(Dim entries, const Dims& dense) {
  const bool empty = std::ranges::any_of(dense, [](Dim size) { return size == 0; });
  require(!empty || !differs(entries, 0), "entry 0 lies outside the empty shape ", dense);
  return dense;
}

template <class Index>
void compress_rows(const Tensor& sorted_indices, const Tensor& offsets, const Tensor& columns) {
  const Index* pairs = sorted_indices.data<Index>();
  int64_t entry = 0;
  WorkMeter meter;
  for (int64_t row = 0; row < offsets.size(); ++row) {
    meter.add(1 + (row > 0 ? entry - offsets.data<Index>()[row - 1] : 0));
    offsets.data<Index>()[row] = static_cast<Index>(entry);
    for (; entry < columns.size() && pairs[2 * entry] == row; ++entry)
      columns.data<Index>()[entry] = pairs[2 * entry + 1];
  }
}

void sorted_coo_to_csr(const Tensor& indices, const Tensor& offsets, const Tensor& columns) {
  require_index_fits(indices.dtype(), columns.size());
  BUILD_SINGLE_SELECTOR(indices.dtype(), compress_rows, (indices, offsets, columns), WEFT_INDEX_TYPES);
}

template <class Index>
void expand_rows(const Tensor& offsets, const Tensor& columns, const Tensor& indices) {
  WorkMeter meter;
  for (int64_t row = 0; row + 1 < offsets.size(); ++row) {
    meter.add(1 + offsets.data<Index>()[row + 1] - offsets.data<Index>()[row]);
    for (int64_t entry = offsets.data<Index>()[row]; entry < offsets.data<Index>()[row + 1]; ++entry) {
      indices.data<Index>()[2 * entry] = static_cast<Index>(row);
      indices.data<Index>()[2 * entry + 1] = columns.data<Index>()[entry];
    }
  }
}

void csr_to_coo(const Tensor& offsets, const Tensor& columns, const Tensor& indices) {
  check_offsets(offsets, columns.size());
  require_index_fits(offsets.dtype(), offsets.size() - 2);
  BUILD_SINGLE_SELECTOR(offsets.dtype(), expand_rows, (offsets, columns, indices), WEFT_INDEX_TYPES);
}

template <class Index>
int64_t offset_of_entry(const Tensor& indices, int64_t entry, const Shape& shape) {
  int64_t offset = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    offset = offset * shape[axis] + indices.data<Index>()[entry * shape.size() + axis];
  }
  return offset;
}

template <class T>
void add_entries(const Tensor& indices, const Tensor& values, const Tensor& dense) {
  const auto offset_of =
      indices.dtype() == DType::kInt32 ? offset_of_entry<int32_t> : offset_of_entry<int64_t>;
  for_each_index(values.size(), [&](int64_t entry) {
    T& element = dense.data<T>()[offset_of(indices, entry, dense.shape())];
    element = sum_of_duplicates(element, values.data<T>()[entry]);
  });
}

void coo_to_dense(const Tensor& indices, const Tensor& values, const Tensor& dense) {
  check_entries(indices, dense.shape());
  fill_elements(dense.bytes(), dense.size(), nullptr, element_size(dense.dtype()));
  BUILD_SINGLE_SELECTOR(dense.dtype(), add_entries, (indices, values, dense), WEFT_ALL_TYPES);
}

template <class T>
int64_t count_nonzero(const Tensor& dense) {
  int64_t count = 0;
  for (const auto [begin, end] : Stretches(dense.size()))
    count += std::count_if(dense.data<T>() + begin, dense.data<T>() + end, [](T x) { return x != T{}; });
  return count;
}

template <class Index>
void write_coordinates(const Tensor& indices, int64_t entry, int64_t offset, const Shape& shape) {
  for (int axis = shape.size() - 1; axis >= 0; offset /= shape[axis--]) {
    indices.data<Index>()[entry * shape.size() + axis] = static_cast<Index>(offset % shape[axis]);
  }
}

template <class T>
void collect_nonzero(const Tensor& dense, const Tensor& indices, const Tensor& values) {
  const auto write =
      indices.dtype() == DType::kInt32 ? write_coordinates<int32_t> : write_coordinates<int64_t>;
  int64_t entry = 0;
  for_each_index(dense.size(), [&](int64_t offset) {
    if (dense.data<T>()[offset] == T{}) return;
    write(indices, entry, offset, dense.shape());
    values.data<T>()[entry++] = dense.data<T>()[offset];
  });
}

int64_t count_entries(const KernelContext& c) {
  for (const int64_t size : c.input().shape()) require_index_fits(c.attrs().get_dtype("dtype"), size - 1);
  BUILD_SINGLE_SELECTOR(c.dtype(), return count_nonzero, (c.input()), WEFT_ALL_TYPES);
}

void dense_to_coo(const Tensor& dense, const Tensor& indices, const Tensor& values) {
  BUILD_SINGLE_SELECTOR(dense.dtype(), collect_nonzero, (dense, indices, values), WEFT_ALL_TYPES);
}

OpBuilder& with_dense_input(OpBuilder& op) {
  return op.types(kT, kAllTypes).types(kU, kIndexTypes).input("x", kT).attr("dtype", DType::kInt64).dynamic();
}

}  // namespace

WEFT_DECLARE_OP(cooToCsr) {
  with_coo_inputs(op, kMovableTypes)
      .doc(
          "The CSR form of a matrix of this `shape`, whose entries may come in any order. "
          "Each row is sorted by column, and duplicates are kept.")
      .output("offsets", kU)
      .output("columns", kU)
      .output("sortedValues", kT)
      .required_attr("shape", AttrType::kInts)
      .shape([](ShapeContext& c) {
        const Dims coo = coo_shape(c);
        unify(coo[1], 2, "the number of indices in an entry");
        c.set_shape(0, {Dim::unknown()});
        c.set_shape(1, {coo[0]});
        c.set_shape(2, {coo[0]});
        const Shape shape = shape_attr(c.attrs());
        require(shape.size() == 2, "attribute 'shape' is ", shape, "; expected rows and columns");
        c.set_shape(0, {Dim(shape[0]) + 1});
      })
      .cpu([](KernelContext& c) {
        check_entries(c.input(0), shape_attr(c.attrs()));
        const Tensor sorted = c.scratch_tensor(c.dtype(0), c.input(0).shape());
        sort_coo(c, c.input(0), c.input(1), sorted, c.output(2));
        sorted_coo_to_csr(sorted, c.output(0), c.output(1));
      });
}

WEFT_DECLARE_OP(csrToCoo) {
  op.doc(
        "The [entries, 2] indices of a CSR matrix. "
        "They are in the order of its values, which need no change.")
      .types(kU, kIndexTypes)
      .input("offsets", kU)
      .input("columns", kU)
      .output("indices", kU)
      .shape([](ShapeContext& c) { return Dims{csr_shape(c)[1], 2}; })
      .cpu([](KernelContext& c) { csr_to_coo(c.input(0), c.input(1), c.output()); });
}

WEFT_DECLARE_OP(cooToDense) {
  with_coo_inputs(op, kAllTypes)
      .doc("A tensor of this `shape` that is zero but for the entries. Duplicates add up.")
      .output("y", kT)
      .required_attr("shape", AttrType::kInts)
      .shape([](ShapeContext& c) {
        const std::vector<Dim> sizes = c.symbolic_ints("shape");
        unify(coo_shape(c)[1], std::ssize(sizes), "the number of indices in an entry");
        return with_capacity_for(coo_shape(c)[0], Dims(sizes.begin(), sizes.end()));
      })
      .widens_halves()
      .cpu([](KernelContext& c) { coo_to_dense(c.input(0), c.input(1), c.output()); });
}

WEFT_DECLARE_OP(csrToDense) {
  with_csr_inputs(op, kAllTypes)
      .doc("A matrix of this `shape` that is zero but for the entries. Duplicates add up.")
      .output("y", kT)
      .required_attr("shape", AttrType::kInts)
      .shape([](ShapeContext& c) {
        const std::vector<Dim> sizes = c.symbolic_ints("shape");
        require(sizes.size() == 2, "attribute 'shape' has ", sizes.size(),
                " sizes; expected rows and columns");
        const Dims csr = csr_shape(c);
        return with_capacity_for(csr[1],
                                 {unify(csr[0], sizes[0], "the number of rows in 'offsets'"), sizes[1]});
      })
      .widens_halves()
      .cpu([](KernelContext& c) {
        const Tensor indices = c.scratch_tensor(c.dtype(0), {c.input(1).size(), 2});
        csr_to_coo(c.input(0), c.input(1), indices);
        coo_to_dense(indices, c.input(2), c.output());
      });
}

WEFT_DECLARE_OP(denseToCoo) {
  with_dense_input(op)
      .doc("The nonzero elements of x in row-major order, with indices of this `dtype`.")
      .output("indices", from_attr("dtype", kU))
      .output("values", kT)
      .shape([](ShapeContext& c) {
        c.set_shape(1, {Dim::unknown()});
        c.set_shape(0, {Dim::unknown(), c.rank()});
      })
      .cpu([](KernelContext& c) {
        const int64_t entries = count_entries(c);
        dense_to_coo(c.input(), c.allocate_output(0, {entries, c.input().rank()}),
                     c.allocate_output(1, {entries}));
      });
}

WEFT_DECLARE_OP(denseToCsr) {
  with_dense_input(op)
      .doc("The nonzero elements of a matrix in CSR form, with indices of this `dtype`.")
      .output("offsets", from_attr("dtype", kU))
      .output("columns", from_attr("dtype", kU))
      .output("values", kT)
      .shape([](ShapeContext& c) {
        c.set_shape(0, {c.shape_of_rank(0, 2)[0] + 1});
        c.set_shape(1, {Dim::unknown()});
        c.set_shape(2, {Dim::unknown()});
      })
      .cpu([](KernelContext& c) {
        const int64_t entries = count_entries(c);
        const Tensor indices = c.scratch_tensor(c.attrs().get_dtype("dtype"), {entries, 2});
        dense_to_coo(c.input(), indices, c.allocate_output(2, {entries}));
        sorted_coo_to_csr(indices, c.allocate_output(0, {c.input().dim(0) + 1}),
                          c.allocate_output(1, {entries}));
      });
}

}  // namespace weft
