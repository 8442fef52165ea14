// Conversions and sparse matmuls. Each first copies its indices, reporting and replacing any that are wrong,
// so that what is already queued behind it stays within bounds.
#include "ops/cuda/copy.h"
#include "ops/cuda/cusparse.h"
#include "ops/cuda/halves.cuh"
#include "ops/cuda/indices.cuh"
#include "ops/cuda/kernel_table.h"
#include "ops/cuda/launch.cuh"
#include "ops/sparse/coo_sort.cuh"
#include "ops/sparse/entries.h"

namespace weft::cuda {
namespace {

std::string bad_entry(const Fault& fault) {
  return str("entry ", fault.entry, " has the index ", fault.value, " on axis ", fault.axis,
             "; expected 0 <= index < ", fault.size);
}

std::string bad_offset(const Fault& fault) {
  return str("element ", fault.entry, " of 'offsets' is ", fault.value, "; expected them to rise from 0 to ",
             fault.size, ", the number of entries");
}

struct CheckEntries {
  WEFT_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t axis = item % sizes.size();
    const int64_t index = given[item];
    const bool fits = index >= 0 && index < sizes[axis];
    if (!fits) faults.report(item / sizes.size(), index, first_axis + axis, sizes[axis]);
    safe.set(item, fits ? index : 0);
  }

  Shape sizes;
  int first_axis;
  Indices given;
  Indices safe;
  Faults faults;
};

// `indices` has a column for each of `sizes`.
Tensor checked_entries(KernelContext& c, const Tensor& indices, const Shape& sizes, DType dtype,
                       int first_axis = 0) {
  require(indices.size() == 0 || element_count(sizes) > 0, "entry 0 lies outside a shape that is empty");
  Tensor safe = c.scratch_tensor(dtype, indices.shape());
  launch(queue_of(c), safe.size(),
         CheckEntries{sizes, first_axis, Indices(indices), Indices(safe), Faults(c, bad_entry)});
  return safe;
}

// Run twice: to check them, and then to copy them or, after a fault, to put all entries in the first row.
struct CheckOffsets {
  WEFT_HOST_DEVICE void operator()(int64_t row) const {
    const int64_t offset = given[row];
    if (safe != nullptr) {
      safe[row] = static_cast<int32_t>(!faults.any() ? offset : row == 0 ? 0 : entries);
    } else if ((row == 0 ? offset != 0 : offset < given[row - 1]) || (row == rows && offset != entries)) {
      faults.report(row, offset, 0, entries);
    }
  }

  Indices given;
  int64_t rows;
  int64_t entries;
  Faults faults;
  int32_t* safe = nullptr;
};

Tensor checked_offsets(KernelContext& c) {
  const Tensor& offsets = c.input(0);
  const int entries = as_int(c.input(1).size(), "cuSPARSE");
  require(offsets.size() > 1 || entries == 0, "'offsets' has no rows; expected them to rise to ", entries,
          ", the number of entries");
  Tensor safe = c.scratch_tensor(DType::kInt32, offsets.shape());
  CheckOffsets body{Indices(offsets), offsets.size() - 1, entries, Faults(c, bad_offset)};
  launch(queue_of(c), offsets.size(), body);
  body.safe = safe.data<int32_t>();
  launch(queue_of(c), offsets.size(), body);
  return safe;
}

Tensor column_of(const Tensor& pairs, int column) { return pairs.view({pairs.dim(0)}, {2}, column); }

// Gives the sorted indices.
Tensor sort_checked(KernelContext& c, const Tensor& indices, const Tensor& values, const Shape& shape,
                    const Tensor& sorted_values) {
  std::vector<IndexRange> ranges;
  for (const int64_t size : shape) ranges.push_back({0, size - 1});
  Tensor sorted = c.scratch_tensor(indices.dtype(), indices.shape());
  sort_coo(c, ranges, checked_entries(c, indices, shape, indices.dtype()), values, sorted, sorted_values);
  return sorted;
}

void coo_to_csr(KernelContext& c) {
  const Tensor sorted =
      sort_checked(c, c.input(0), c.input(1), Shape(c.attrs().get_ints("shape")), c.output(2));
  const Tensor offsets = c.scratch_tensor(DType::kInt32, c.output(0).shape());
  compress_rows(c, scratch_copy(c, column_of(sorted, 0), DType::kInt32), offsets);
  convert(queue_of(c), offsets, c.output(0));
  copy(queue_of(c), column_of(sorted, 1), c.output(1));
}

void csr_to_coo(KernelContext& c, const Tensor& indices) {
  const Tensor rows = c.scratch_tensor(DType::kInt32, c.input(1).shape());
  expand_rows(c, checked_offsets(c), rows);
  convert(queue_of(c), rows, column_of(indices, 0));
  copy(queue_of(c), c.input(1), column_of(indices, 1));
}

// The first of each run of duplicates adds them up, in the order given: atomics would not repeat.
template <class T>
struct AddEntries {
  WEFT_HOST_DEVICE int64_t place(int64_t entry) const {
    int64_t offset = 0;
    for (int axis = 0; axis < shape.size(); ++axis)
      offset = offset * shape[axis] + indices[entry * shape.size() + axis];
    return offset;
  }

  WEFT_HOST_DEVICE void operator()(int64_t entry) const {
    const int64_t offset = place(entry);
    if (entry > 0 && place(entry - 1) == offset) return;
    Widened<T> sum{};
    for (; entry < entries && place(entry) == offset; ++entry)
      sum = sum_of_duplicates(sum, widen(values[entry]));
    dense[offset] = narrow<T>(sum);
  }

  Shape shape;
  Indices indices;
  const T* values;
  int64_t entries;
  T* dense;
};

template <class T>
void add_entries(KernelContext& c, const Tensor& indices, const Tensor& values) {
  launch(queue_of(c), values.size(),
         AddEntries<T>{c.output().shape(), Indices(indices), values.data<T>(), values.size(),
                       c.output().data<T>()});
}

BUILD_SINGLE_TEMPLATE(template void add_entries, (KernelContext&, const Tensor&, const Tensor&),
                      WEFT_ALL_TYPES);

void coo_to_dense(KernelContext& c, const Tensor& indices, const Tensor& values) {
  const Tensor sorted_values = c.scratch_tensor(values.dtype(), values.shape());
  const Tensor sorted = sort_checked(c, indices, values, c.output().shape(), sorted_values);
  clear(queue_of(c), c.output());
  BUILD_SINGLE_SELECTOR(values.dtype(), add_entries, (c, sorted, sorted_values), WEFT_ALL_TYPES);
}

void csr_to_dense(KernelContext& c) {
  const Tensor indices = c.scratch_tensor(c.dtype(0), {c.input(1).size(), 2});
  csr_to_coo(c, indices);
  coo_to_dense(c, indices, c.input(2));
}

// cuSPARSE promises nothing unless the columns of each row ascend strictly. Where they do not, it gets a
// stand-in whose columns do, and the portable kernel then computes the matmul. The GPU decides, so the host
// never waits.
template <class T>
void multiply_checked(KernelContext& c, const Tensor& offset_tensor, const Tensor& column_tensor) {
  const int32_t* offsets = offset_tensor.data<int32_t>();
  const int32_t* columns = column_tensor.data<int32_t>();
  const int64_t rows = c.output().dim(0);
  const int64_t depth = c.input(3).dim(0);
  const int64_t entries = column_tensor.size();
  const Tensor flag = c.scratch_tensor(DType::kBool, {});
  bool* disordered = flag.data<bool>();
  const bool for_cusparse = entries > 0 && ceil_div(entries, rows) <= depth;
  if (for_cusparse) {
    clear(queue_of(c), flag);
    launch(queue_of(c), rows, [=] WEFT_DEVICE(int64_t row) {
      for (int32_t entry = offsets[row] + 1; entry < offsets[row + 1]; ++entry) {
        if (columns[entry] <= columns[entry - 1]) *disordered = true;
      }
    });
    const Tensor safe_offsets = c.scratch_tensor(DType::kInt32, offset_tensor.shape());
    const Tensor safe_columns = c.scratch_tensor(DType::kInt32, column_tensor.shape());
    int32_t* new_offsets = safe_offsets.data<int32_t>();
    int32_t* new_columns = safe_columns.data<int32_t>();
    launch(queue_of(c), std::max(rows + 1, entries), [=] WEFT_DEVICE(int64_t i) {
      if (i <= rows)
        new_offsets[i] = *disordered ? static_cast<int32_t>(std::min(i * depth, entries)) : offsets[i];
      if (i < entries) new_columns[i] = *disordered ? static_cast<int32_t>(i % depth) : columns[i];
    });
    multiply_csr(c, safe_offsets, safe_columns, c.input(2), c.input(3), c.output());
  }
  const T* values = c.input(2).data<T>();
  const T* x = c.input(3).data<T>();
  T* y = c.output().data<T>();
  const int64_t width = c.output().size() / rows;
  launch(queue_of(c), c.output().size(), [=] WEFT_DEVICE(int64_t item) {
    if (for_cusparse && !*disordered) return;
    T sum = 0;
    for (int32_t entry = offsets[item / width]; entry < offsets[item / width + 1]; ++entry)
      sum += values[entry] * x[columns[entry] * width + item % width];
    y[item] = sum;
  });
}

void csr_matmul(KernelContext& c) {
  const Tensor offsets = checked_offsets(c);
  const Tensor columns = checked_entries(c, c.input(1), {c.input(3).dim(0)}, DType::kInt32, 1);
  BUILD_SINGLE_SELECTOR(c.dtype(2), multiply_checked, (c, offsets, columns), WEFT_BLAS_TYPES);
}

}  // namespace

WEFT_CUDA_KERNELS(entries) {
  table.add("cooToCsr", coo_to_csr, kMovableTypes).library = &kCusparse;
  table.add("csrToCoo", [](KernelContext& c) { csr_to_coo(c, c.output()); }).library = &kCusparse;
  table.add("cooToDense", [](KernelContext& c) { coo_to_dense(c, c.input(0), c.input(1)); });
  table.add("csrToDense", csr_to_dense).library = &kCusparse;
  table.add("csrMatmul", csr_matmul, kBlasTypes | kIndexTypes).library = &kCusparse;
}

}  // namespace weft::cuda
