#include "ops/cuda/cusparse.h"

#include <cusparse.h>

#include "ops/cuda/copy.h"
#include "ops/cuda/library_types.h"

namespace weft::cuda {
namespace {

constexpr cusparseOperation_t kPlain = CUSPARSE_OPERATION_NON_TRANSPOSE;

void check(cusparseStatus_t status, std::string_view call) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  fail(status == CUSPARSE_STATUS_ALLOC_FAILED ? ErrorCode::kOutOfMemory : ErrorCode::kDevice, call,
       " failed: ", cusparseGetErrorString(status));
}

cusparseHandle_t cusparse_of(KernelContext& c) {
  using Handle = Owned<cusparseHandle_t, cusparseDestroy>;
  auto& kept = c.services().resource<Handle>();
  if (kept) return kept.get();
  cusparseHandle_t handle = nullptr;
  WEFT_CUDA_CALL(cusparseCreate, &handle);
  Handle made(handle);
  WEFT_CUDA_CALL(cusparseSetStream, handle, queue_of(c).stream);
  kept = std::move(made);
  return handle;
}

int count_of(const Tensor& vector) { return as_int(vector.size(), "cuSPARSE"); }

auto describe_vector(const Tensor& x) {
  cusparseDnVecDescr_t descriptor = nullptr;
  WEFT_CUDA_CALL(cusparseCreateDnVec, &descriptor, x.size(), x.bytes(), library_type(x.dtype()));
  return Owned<cusparseDnVecDescr_t, cusparseDestroyDnVec>(descriptor);
}

auto describe_matrix(const Tensor& x) {
  cusparseDnMatDescr_t descriptor = nullptr;
  WEFT_CUDA_CALL(cusparseCreateDnMat, &descriptor, x.dim(0), x.dim(1), x.dim(1), x.bytes(),
                 library_type(x.dtype()), CUSPARSE_ORDER_ROW);
  return Owned<cusparseDnMatDescr_t, cusparseDestroyDnMat>(descriptor);
}

// The two algorithms are those whose results repeat from run to run.
template <class Dense, class Algorithm>
void call_product(KernelContext& c, cusparseSpMatDescr_t a, const Dense& x, const Dense& y, DType dtype,
                  Algorithm algorithm) {
  const Coefficient one(dtype, 1);
  const Coefficient zero(dtype, 0);
  const cudaDataType type = library_type(dtype);
  cusparseHandle_t handle = cusparse_of(c);
  size_t bytes = 0;
  const auto work = [&] { return c.scratch<std::byte>(static_cast<int64_t>(bytes)); };
  if constexpr (std::is_same_v<Algorithm, cusparseSpMVAlg_t>) {
    WEFT_CUDA_CALL(cusparseSpMV_bufferSize, handle, kPlain, one.address(), a, x.get(), zero.address(),
                   y.get(), type, algorithm, &bytes);
    WEFT_CUDA_CALL(cusparseSpMV, handle, kPlain, one.address(), a, x.get(), zero.address(), y.get(), type,
                   algorithm, work());
  } else {
    WEFT_CUDA_CALL(cusparseSpMM_bufferSize, handle, kPlain, kPlain, one.address(), a, x.get(), zero.address(),
                   y.get(), type, algorithm, &bytes);
    WEFT_CUDA_CALL(cusparseSpMM, handle, kPlain, kPlain, one.address(), a, x.get(), zero.address(), y.get(),
                   type, algorithm, work());
  }
}

}  // namespace

void compress_rows(KernelContext& c, const Tensor& rows, const Tensor& offsets) {
  if (rows.size() == 0) return clear(queue_of(c), offsets);
  WEFT_CUDA_CALL(cusparseXcoo2csr, cusparse_of(c), rows.data<int>(), count_of(rows), count_of(offsets) - 1,
                 offsets.data<int>(), CUSPARSE_INDEX_BASE_ZERO);
}

void expand_rows(KernelContext& c, const Tensor& offsets, const Tensor& rows) {
  if (rows.size() == 0) return;
  WEFT_CUDA_CALL(cusparseXcsr2coo, cusparse_of(c), offsets.data<int>(), count_of(rows), count_of(offsets) - 1,
                 rows.data<int>(), CUSPARSE_INDEX_BASE_ZERO);
}

void multiply_csr(KernelContext& c, const Tensor& offsets, const Tensor& columns, const Tensor& values,
                  Tensor x, const Tensor& y) {
  // Duplicates can outnumber the matrix's elements, which cuSPARSE refuses. So it gets columns to spare.
  if (const int64_t needed = ceil_div(values.size(), y.dim(0)); needed > x.dim(0)) {
    Shape shape = x.shape();
    shape[0] = needed;
    const Tensor longer = c.scratch_tensor(x.dtype(), shape);
    clear(queue_of(c), longer);
    copy(queue_of(c), x, narrowed(longer, 0, 0, x.dim(0)));
    x = longer;
  }
  cusparseSpMatDescr_t a = nullptr;
  WEFT_CUDA_CALL(cusparseCreateCsr, &a, count_of(offsets) - 1, as_int(x.dim(0), "cuSPARSE"), count_of(values),
                 offsets.bytes(), columns.bytes(), values.bytes(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                 CUSPARSE_INDEX_BASE_ZERO, library_type(values.dtype()));
  const Owned<cusparseSpMatDescr_t, cusparseDestroySpMat> owned(a);
  clear(queue_of(c), y);  // Nothing promises that a zero beta ignores NaNs.
  if (y.size() == y.dim(0)) {
    call_product(c, a, describe_vector(x), describe_vector(y), y.dtype(), CUSPARSE_SPMV_CSR_ALG2);
  } else {
    call_product(c, a, describe_matrix(x), describe_matrix(y), y.dtype(), CUSPARSE_SPMM_CSR_ALG3);
  }
}

}  // namespace weft::cuda
