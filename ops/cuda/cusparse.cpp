#include "ops/cuda/cusparse.h"

#include <cusparse.h>

#include "ops/cuda/library.h"
#include "ops/cuda/library_types.h"

namespace weft::cuda {
namespace {

constexpr cusparseOperation_t kPlain = CUSPARSE_OPERATION_NON_TRANSPOSE;

void check(cusparseStatus_t status, std::string_view call) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  fail(status == CUSPARSE_STATUS_ALLOC_FAILED ? ErrorCode::kOutOfMemory : ErrorCode::kDevice, call,
       " failed: ", WEFT_LIBRARY_FUNCTION(kCusparse, cusparseGetErrorString)(status));
}

cusparseHandle_t cusparse_of(KernelContext& c) {
  const Queue& queue = queue_of(c);
  return c.services().resource<HandleLease<cusparseHandle_t>>().get(
      queue, [](cusparseHandle_t* handle) { WEFT_LIBRARY_CALL(kCusparse, cusparseCreate, handle); },
      [&](cusparseHandle_t handle) {
        WEFT_LIBRARY_CALL(kCusparse, cusparseSetStream, handle, queue.stream);
      });
}

int count_of(const Tensor& vector) { return as_int(vector.size(), "cuSPARSE"); }

auto describe_vector(const Tensor& x) {
  cusparseDnVecDescr_t descriptor = nullptr;
  WEFT_LIBRARY_CALL(kCusparse, cusparseCreateDnVec, &descriptor, x.size(), x.bytes(),
                    library_type(x.dtype()));
  return Descriptor<cusparseDnVecDescr_t>(descriptor, WEFT_LIBRARY_FUNCTION(kCusparse, cusparseDestroyDnVec));
}

auto describe_matrix(const Tensor& x) {
  cusparseDnMatDescr_t descriptor = nullptr;
  WEFT_LIBRARY_CALL(kCusparse, cusparseCreateDnMat, &descriptor, x.dim(0), x.dim(1), x.dim(1), x.bytes(),
                    library_type(x.dtype()), CUSPARSE_ORDER_ROW);
  return Descriptor<cusparseDnMatDescr_t>(descriptor, WEFT_LIBRARY_FUNCTION(kCusparse, cusparseDestroyDnMat));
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
    WEFT_LIBRARY_CALL(kCusparse, cusparseSpMV_bufferSize, handle, kPlain, one.address(), a, x.get(),
                      zero.address(), y.get(), type, algorithm, &bytes);
    WEFT_LIBRARY_CALL(kCusparse, cusparseSpMV, handle, kPlain, one.address(), a, x.get(), zero.address(),
                      y.get(), type, algorithm, work());
  } else {
    WEFT_LIBRARY_CALL(kCusparse, cusparseSpMM_bufferSize, handle, kPlain, kPlain, one.address(), a, x.get(),
                      zero.address(), y.get(), type, algorithm, &bytes);
    WEFT_LIBRARY_CALL(kCusparse, cusparseSpMM, handle, kPlain, kPlain, one.address(), a, x.get(),
                      zero.address(), y.get(), type, algorithm, work());
  }
}

}  // namespace

void compress_rows(KernelContext& c, const Tensor& rows, const Tensor& offsets) {
  if (rows.size() == 0) return clear(queue_of(c), offsets);
  WEFT_LIBRARY_CALL(kCusparse, cusparseXcoo2csr, cusparse_of(c), rows.data<int>(), count_of(rows),
                    count_of(offsets) - 1, offsets.data<int>(), CUSPARSE_INDEX_BASE_ZERO);
}

void expand_rows(KernelContext& c, const Tensor& offsets, const Tensor& rows) {
  if (rows.size() == 0) return;
  WEFT_LIBRARY_CALL(kCusparse, cusparseXcsr2coo, cusparse_of(c), offsets.data<int>(), count_of(rows),
                    count_of(offsets) - 1, rows.data<int>(), CUSPARSE_INDEX_BASE_ZERO);
}

void multiply_csr(KernelContext& c, const Tensor& offsets, const Tensor& columns, const Tensor& values,
                  const Tensor& x, const Tensor& y) {
  cusparseSpMatDescr_t a = nullptr;
  WEFT_LIBRARY_CALL(kCusparse, cusparseCreateCsr, &a, count_of(offsets) - 1, as_int(x.dim(0), "cuSPARSE"),
                    count_of(values), offsets.bytes(), columns.bytes(), values.bytes(), CUSPARSE_INDEX_32I,
                    CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, library_type(values.dtype()));
  const Descriptor<cusparseSpMatDescr_t> owned(a, WEFT_LIBRARY_FUNCTION(kCusparse, cusparseDestroySpMat));
  clear(queue_of(c), y);  // Nothing promises that a zero beta ignores NaNs.
  if (y.size() == y.dim(0)) {
    call_product(c, a, describe_vector(x), describe_vector(y), y.dtype(), CUSPARSE_SPMV_CSR_ALG2);
  } else {
    call_product(c, a, describe_matrix(x), describe_matrix(y), y.dtype(), CUSPARSE_SPMM_CSR_ALG3);
  }
}

}  // namespace weft::cuda
